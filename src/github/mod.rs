//! Posts a finished run to its pull request.
