//! task-dispatch.
