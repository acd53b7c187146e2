//! The Model Context Protocol over the tool table.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ReadResourceRequestParams, ReadResourceResponse,
    ResourceUpdatedNotificationParam, ServerCapabilities, ServerConfig, SubscribeRequestParams,
    SubscriptionFilter, ToolAnnotations, UnsubscribeRequestParams,
};
use rmcp::service::{RequestContext, ServerInitializeError, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Effect, Tool, ToolBridge, resources};
use crate::service::Refusal;

const INSTRUCTIONS: &str = include_str!("instructions.md");
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

type Context = RequestContext<RoleServer>;

/// One client's connection.
pub struct McpServer {
    bridge: ToolBridge,
    /// By address, for clients from before `subscriptions/listen`.
    subscriptions: Mutex<HashMap<String, DropGuard>>,
}

impl McpServer {
    pub fn new(bridge: ToolBridge) -> Self {
        Self { bridge, subscriptions: Mutex::default() }
    }

    /// Serves stdin and stdout until the client leaves or `stop` fires.
    pub async fn serve_stdio(self, stop: CancellationToken) -> Result<()> {
        match self.serve_with_ct(rmcp::transport::stdio(), stop).await {
            Ok(running) => Ok(running.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => {
                Ok(())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Tells a client that asked for progress that its call is alive. This never ends.
    async fn report_progress(&self, run_id: Option<String>, context: &Context) -> Infallible {
        let Some(token) = context.meta.get_progress_token() else {
            return std::future::pending().await;
        };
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
            .enable_resources_subscribe();
        ServerConfig::new(offers.build())
            .with_server_info(Implementation::new("step-engineer", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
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
        let outcome = tokio::select! {
            outcome = tool.call(self.bridge.service().clone(), arguments.into()) => outcome,
            never = self.report_progress(run_id, &context) => match never {},
            () = context.ct.cancelled() => Err(Refusal::new(499, "aborted", "the call was aborted; the run goes on")),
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
        resources::list(
            self.bridge.service(),
            request.and_then(|request| request.cursor).as_deref(),
        )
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
        resources::read(self.bridge.service(), &request.uri).map(Into::into)
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        let mut accepted = SubscriptionFilter::new();
        accepted.resource_subscriptions =
            requested.resource_subscriptions.clone().map(|mut uris| {
                uris.retain(|uri| resources::updates(self.bridge.service(), uri.clone()).is_ok());
                uris
            });
        Some(accepted)
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let uris = context.accepted().resource_subscriptions.iter().flatten();
        let updates =
            uris.filter_map(|uri| resources::updates(self.bridge.service(), uri.clone()).ok());
        let mut updates = stream::select_all(updates).chain(stream::pending());
        while let Some(Some(uri)) =
            context.request_context().ct.run_until_cancelled(updates.next()).await
        {
            if context.sink().notify_resource_updated(uri).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    async fn subscribe(
        &self,
        request: SubscribeRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        let mut updates = resources::updates(self.bridge.service(), request.uri.clone())?;
        let subscribed = CancellationToken::new();
        self.subscriptions.lock().await.insert(request.uri, subscribed.clone().drop_guard());
        tokio::spawn(subscribed.run_until_cancelled_owned(async move {
            while let Some(uri) = updates.next().await {
                let _ = context
                    .peer
                    .notify_resource_updated(ResourceUpdatedNotificationParam::new(uri))
                    .await;
            }
        }));
        Ok(())
    }

    async fn unsubscribe(
        &self,
        request: UnsubscribeRequestParams,
        _: Context,
    ) -> Result<(), ErrorData> {
        self.subscriptions.lock().await.remove(&request.uri);
        Ok(())
    }
}
