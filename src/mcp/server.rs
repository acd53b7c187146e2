//! The Model Context Protocol over the tool table.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    InitializeRequestParams, InitializeResult, ListResourceTemplatesResult, ListResourcesResult,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ReadResourceRequestParams,
    ReadResourceResponse, ServerCapabilities, ServerConfig, SubscribeRequestMethod,
    SubscribeRequestParams, SubscriptionFilter, ToolAnnotations, UnsubscribeRequestParams,
};
use rmcp::service::{RequestContext, ServerInitializeError, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;

use super::subscriptions::{self, Session, Topic};
use super::{Effect, Tool, ToolBridge, off_thread, resources};
use crate::service::{JobService, Refusal};

const INSTRUCTIONS: &str = include_str!("instructions.md");
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

type Context = RequestContext<RoleServer>;

/// One client's connection.
pub struct McpServer {
    bridge: ToolBridge,
    /// For clients from before revision 2026-07-28. A stateless host keeps none.
    session: Option<Session>,
    /// Ends the requests that would otherwise stay open.
    closing: CancellationToken,
}

impl McpServer {
    pub fn new(bridge: ToolBridge) -> Self {
        Self::connection(bridge, true, CancellationToken::new())
    }

    pub(super) fn connection(
        bridge: ToolBridge,
        has_session: bool,
        closing: CancellationToken,
    ) -> Self {
        Self { bridge, session: has_session.then(Session::default), closing }
    }

    /// Serves stdin and stdout until the client leaves or `stop` fires.
    pub async fn serve_stdio(self, stop: CancellationToken) -> Result<()> {
        // After the end of input, rmcp would wait five seconds for requests that never end.
        let closing = self.closing.clone();
        let input = InspectReader::new(tokio::io::stdin(), move |bytes: &[u8]| {
            if bytes.is_empty() {
                closing.cancel();
            }
        });
        match self.serve_with_ct((input, tokio::io::stdout()), stop).await {
            Ok(running) => Ok(running.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => {
                Ok(())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Answers from the stored runs, which may take a while to read.
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&JobService) -> Result<T, ErrorData> + Send + 'static,
    ) -> Result<T, ErrorData> {
        let service = self.bridge.service().clone();
        let answer = off_thread(move || Ok(work(&service))).await;
        answer.map_err(|refusal| ErrorData::internal_error(refusal.error, None))?
    }

    /// Tells a client that asked for progress that its call is alive. This never ends.
    async fn report_progress(&self, run_id: Option<String>, context: &Context) -> Infallible {
        let Some(token) = context.meta.get_progress_token() else { std::future::pending().await };
        let mut waited = Duration::ZERO;
        loop {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            waited += PROGRESS_INTERVAL;
            let mut progress = ProgressNotificationParam::new(token.clone(), waited.as_secs_f64());
            let stage =
                run_id.as_ref().and_then(|id| self.bridge.service().summary(id).ok()?.stage);
            progress.message = stage.map(|stage| stage.as_str().to_owned());
            // Progress is a courtesy, and the call goes on without it.
            let _ = context.peer.notify_progress(progress).await;
        }
    }
}

fn describe(tool: &Tool) -> rmcp::model::Tool {
    let hints = ToolAnnotations::new()
        .read_only(tool.effect == Effect::Reads)
        .destructive(tool.effect == Effect::Stops)
        .open_world(tool.effect == Effect::Starts);
    rmcp::model::Tool::new(tool.name, tool.description, tool.input_schema.clone())
        .with_raw_output_schema(tool.output_schema.clone())
        .with_annotations(hints)
}

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        let offers = ServerCapabilities::builder()
            .enable_tools()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_resources_subscribe();
        ServerConfig::new(offers.build())
            .with_server_info(Implementation::new("step-engineer", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        context.peer.set_peer_info(request.clone());
        let mut result = self.negotiate_initialize(&request)?;
        match &self.session {
            Some(session) => {
                session.subscribe(self.bridge.service(), Topic::List, context.peer).await?
            }
            // Nothing could carry a notification to this client.
            None => result.capabilities.resources = Some(Default::default()),
        }
        Ok(result)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.bridge.tools().iter().map(describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self
            .bridge
            .tool(&request.name)
            .map_err(|unknown| ErrorData::invalid_params(unknown.error, None))?;
        let arguments = request.arguments.unwrap_or_default();
        let run_id = arguments.get("runId").and_then(|id| id.as_str()).map(str::to_owned);
        let aborted = || Err(Refusal::new(499, "aborted", "the call was aborted; the run goes on"));
        let outcome = tokio::select! {
            biased;
            outcome = tool.call(self.bridge.service().clone(), arguments.into()) => outcome,
            never = self.report_progress(run_id, &context) => match never {},
            () = context.ct.cancelled() => aborted(),
            () = self.closing.cancelled(), if tool.is_abortable => aborted(),
        };
        // A refusal is text alone, because clients hold structured content against the output schema.
        let refuse = |refusal: Refusal| {
            CallToolResult::error(vec![ContentBlock::text(refusal.to_json().to_string())])
        };
        Ok(outcome.map_or_else(refuse, CallToolResult::structured).into())
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let cursor = request.and_then(|request| request.cursor);
        self.read(move |service| resources::list(service, cursor.as_deref())).await
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::with_all_items(vec![resources::template()]))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        self.read(move |service| resources::read(service, &request.uri)).await.map(Into::into)
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(subscriptions::accept(self.bridge.service(), requested))
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        tokio::select! {
            () = subscriptions::listen(self.bridge.service(), &context) => {}
            () = context.request_context().ct.cancelled() => {}
            () = self.closing.cancelled() => {}
        }
        Ok(())
    }

    async fn subscribe(
        &self,
        request: SubscribeRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        let session = self.session.as_ref();
        let session = session.ok_or_else(ErrorData::method_not_found::<SubscribeRequestMethod>)?;
        session.subscribe(self.bridge.service(), Topic::Resource(request.uri), context.peer).await
    }

    async fn unsubscribe(
        &self,
        request: UnsubscribeRequestParams,
        _: Context,
    ) -> Result<(), ErrorData> {
        if let Some(session) = &self.session {
            session.unsubscribe(&Topic::Resource(request.uri)).await;
        }
        Ok(())
    }
}
