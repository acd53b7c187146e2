//! The turns, tokens and money that all conversations of a run share.
//!
//! A request first reserves the most that it could use, so no cap is passed even with several in
//! flight. Its output limit shrinks to fit what is left, so the budget can be spent to the end.

use std::sync::{Condvar, Mutex, MutexGuard};

use crate::job::Budget;
use crate::provider::{Price, Tokens};
use crate::record::{EventKind, EventSink, StopReason, Usage};

/// A reply with less room than this is not worth paying for.
const MIN_OUTPUT_TOKENS: u64 = 1024;
const UNPRICED_TOKENS: u64 = 250_000;

pub struct Account<'a> {
    pub budget: &'a Budget,
    pub events: &'a dyn EventSink,
    /// What earlier searches of the run spent.
    before: Usage,
    state: Mutex<State>,
    settled: Condvar,
}

#[derive(Default)]
struct State {
    used: Usage,
    in_flight: usize,
    reserved_tokens: u64,
    reserved_cost: f64,
    /// Among those that a gateway has reported.
    dearest_cost: f64,
}

/// The most that one request may use.
pub struct Reservation {
    pub most: Tokens,
    price: Option<Price>,
}

impl Reservation {
    fn cost(&self, tokens: Tokens) -> Option<f64> {
        self.price.map(|price| price.cost(tokens))
    }
}

impl<'a> Account<'a> {
    pub fn new(budget: &'a Budget, events: &'a dyn EventSink, before: Usage) -> Self {
        Self { budget, events, before, state: Mutex::default(), settled: Condvar::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no session should panic while it counts")
    }

    pub fn usage(&self) -> Usage {
        sum(self.before, self.state().used)
    }

    fn charge(&self, state: &mut State, amount: Usage) {
        state.used = sum(state.used, amount);
        self.events.emit(EventKind::UsageChanged { usage: sum(self.before, state.used) });
    }

    pub fn count_tool_call(&self) -> Result<(), StopReason> {
        let mut state = self.state();
        if state.used.tool_calls >= self.budget.max_tool_calls {
            return Err(StopReason::ToolBudget);
        }
        self.charge(&mut state, Usage { tool_calls: 1, ..Usage::default() });
        Ok(())
    }

    /// Counts a turn of at most `input` tokens, and finds room for up to `output` more.
    pub fn reserve(
        &self,
        input: u64,
        output: u64,
        price: Option<Price>,
    ) -> Result<Reservation, StopReason> {
        // What other requests hold back is mostly returned, so it is worth waiting for.
        let crowded =
            |state: &mut State| state.in_flight > 0 && self.room(state, input, price).0 < output;
        let mut state = self.settled.wait_while(self.state(), crowded).expect("no panic");
        if state.used.model_turns >= self.budget.max_model_turns {
            return Err(StopReason::TurnBudget);
        }
        if state.used.tool_calls >= self.budget.max_tool_calls {
            return Err(StopReason::ToolBudget);
        }
        let (room, tightest) = self.room(&state, input, price);
        if room < output.min(MIN_OUTPUT_TOKENS) {
            return Err(tightest);
        }
        let most = Tokens { input, cached: 0, output: output.min(room) };
        let reservation = Reservation { most, price };
        state.in_flight += 1;
        state.reserved_tokens += most.input + most.output;
        state.reserved_cost += reservation.cost(most).unwrap_or(0.0);
        self.charge(&mut state, Usage { model_turns: 1, ..Usage::default() });
        Ok(reservation)
    }

    pub fn token_limit(&self, price: Option<Price>) -> u64 {
        self.limit_of(&self.state(), price)
    }

    /// The default is so high that money is what runs out. That would not do where money cannot be counted.
    fn limit_of(&self, state: &State, price: Option<Price>) -> u64 {
        let limit = self.budget.max_total_tokens;
        let is_blind = price.is_none() && state.dearest_cost == 0.0;
        if is_blind && limit == Budget::default().max_total_tokens {
            UNPRICED_TOKENS
        } else {
            limit
        }
    }

    /// The output tokens that still fit after `input`, and the limit that allows no more.
    fn room(&self, state: &State, input: u64, price: Option<Price>) -> (u64, StopReason) {
        let taken = state.used.total_tokens + state.reserved_tokens + input;
        let by_tokens = self.limit_of(state, price).saturating_sub(taken);
        let spent = state.used.estimated_cost_usd.unwrap_or(0.0) + state.reserved_cost;
        // Without prices, the next request is taken to cost what the dearest so far did.
        let foreseen = state.dearest_cost * (state.in_flight + 1) as f64;
        let unpriced =
            if spent + foreseen > self.budget.max_estimated_cost_usd { 0 } else { u64::MAX };
        let by_cost = price.map_or(unpriced, |price| {
            match self.budget.max_estimated_cost_usd
                - spent
                - price.cost(Tokens { input, ..Tokens::default() })
            {
                left if left < 0.0 => 0,
                _ if price.output == 0.0 => u64::MAX,
                left => (left * 1e6 / price.output) as u64,
            }
        });
        if by_cost < by_tokens {
            (by_cost, StopReason::CostBudget)
        } else {
            (by_tokens, StopReason::TokenBudget)
        }
    }

    /// Replaces a reservation with what the request used, or with a guess at it. `charged` is the
    /// provider's own figure, which counts if there are no prices.
    pub fn settle(
        &self,
        reservation: Reservation,
        used: Tokens,
        charged: Option<f64>,
        is_guess: bool,
    ) {
        let mut state = self.state();
        state.dearest_cost = state.dearest_cost.max(charged.unwrap_or(0.0));
        let charged = charged.or((state.dearest_cost > 0.0).then_some(state.dearest_cost));
        state.in_flight -= 1;
        state.reserved_tokens -= reservation.most.input + reservation.most.output;
        state.reserved_cost -= reservation.cost(reservation.most).unwrap_or(0.0);
        let amount = Usage {
            input_tokens: used.input,
            cached_tokens: used.cached,
            output_tokens: used.output,
            total_tokens: used.input + used.output,
            estimated_cost_usd: reservation.cost(used).or(charged),
            usage_uncertain: is_guess,
            ..Usage::default()
        };
        self.charge(&mut state, amount);
        self.settled.notify_all();
    }

    /// What is left, in words for the model.
    pub fn left(&self, seconds: u64) -> String {
        let (budget, used) = (self.budget, self.state().used);
        let is_blind = used.estimated_cost_usd.is_none();
        let tokens = if is_blind { self.token_limit(None) } else { budget.max_total_tokens };
        let dollars = used.estimated_cost_usd.map_or(String::new(), |cost| {
            format!(", ${:.2}", (budget.max_estimated_cost_usd - cost).max(0.0))
        });
        format!(
            "{} replies, {} tool calls, {seconds} s, {} tokens{dollars}",
            budget.max_model_turns.saturating_sub(used.model_turns),
            budget.max_tool_calls.saturating_sub(used.tool_calls),
            tokens.saturating_sub(used.total_tokens),
        )
    }
}

fn sum(first: Usage, second: Usage) -> Usage {
    let costs = first.estimated_cost_usd.zip(second.estimated_cost_usd);
    Usage {
        model_turns: first.model_turns + second.model_turns,
        tool_calls: first.tool_calls + second.tool_calls,
        input_tokens: first.input_tokens + second.input_tokens,
        cached_tokens: first.cached_tokens + second.cached_tokens,
        output_tokens: first.output_tokens + second.output_tokens,
        total_tokens: first.total_tokens + second.total_tokens,
        estimated_cost_usd: costs.map(|(first, second)| first + second),
        usage_uncertain: first.usage_uncertain || second.usage_uncertain,
    }
}
