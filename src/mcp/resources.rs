//! Runs as MCP resources.

use std::num::NonZeroU32;

use rmcp::ErrorData;
use rmcp::model::{
    ListResourcesResult, ReadResourceResult, Resource, ResourceContents, ResourceTemplate,
};

use crate::service::{JobService, Refusal, RunFilter};

const PREFIX: &str = "step-engineer://runs/";
const MEDIA_TYPE: &str = "application/json";
/// Each page reads the name of every run, so pages double, and there are few of them.
const FIRST_PAGE: usize = 500;

pub(super) fn template() -> ResourceTemplate {
    ResourceTemplate::new(format!("{PREFIX}{{runId}}"), "run")
        .with_description("A run as get_run gives it")
        .with_mime_type(MEDIA_TYPE)
}

/// A cursor is the page's size and the last id of the page before.
pub(super) fn list(
    service: &JobService,
    cursor: Option<&str>,
) -> Result<ListResourcesResult, ErrorData> {
    let unknown = || ErrorData::invalid_params("unknown cursor", None);
    let (size, before) = match cursor {
        None => (FIRST_PAGE, None),
        Some(cursor) => {
            let (size, id) = cursor.split_once(':').ok_or_else(unknown)?;
            (size.parse::<NonZeroU32>().map_err(|_| unknown())?.get() as usize, Some(id))
        }
    };
    let runs =
        service.summaries(before, &RunFilter { limit: Some(size + 1), ..RunFilter::default() });
    let resources = runs.iter().take(size).map(|run| {
        Resource::new(format!("{PREFIX}{}", run.run_id), &run.run_id)
            .with_description(format!("{} {}", run.pipeline.as_str(), run.job))
            .with_mime_type(MEDIA_TYPE)
    });
    let mut page = ListResourcesResult::with_all_items(resources.collect());
    page.next_cursor =
        (runs.len() > size).then(|| format!("{}:{}", 2 * size, runs[size - 1].run_id));
    Ok(page)
}

pub(super) fn read(service: &JobService, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    let run = at(uri, |id| service.run(id))?;
    let contents = ResourceContents::text(serde_json::json!(run).to_string(), uri);
    Ok(ReadResourceResult::new(vec![contents.with_mime_type(MEDIA_TYPE)]))
}

/// Does `work` on the id in `uri`.
pub(super) fn at<T>(
    uri: &str,
    work: impl FnOnce(&str) -> Result<T, Refusal>,
) -> Result<T, ErrorData> {
    let unknown = || Refusal::not_found(format!("a resource's address starts with {PREFIX}"));
    uri.strip_prefix(PREFIX).ok_or_else(unknown).and_then(work).map_err(|refusal| {
        match refusal.status {
            404 => ErrorData::resource_not_found(
                refusal.error,
                Some(serde_json::json!({ "uri": uri })),
            ),
            _ => ErrorData::internal_error(refusal.error, None),
        }
    })
}
