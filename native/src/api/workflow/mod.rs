//! Workflows: the handle, and the workers that run a function for each run.

mod configure;
mod handle;
mod info;
mod lane;
mod pass;
mod run;
mod schedule;
mod search;
mod start;
mod step;
mod worker;

pub use configure::ConfigureWorkflow;
pub use handle::{SendSignal, Workflow, WorkflowOptions};
pub use info::{RunDetails, RunInfo, StepInfo};
pub use run::{Run, Signal};
pub use schedule::NewWorkflowSchedule;
pub use search::{RunPage, SearchRuns};
pub use start::{StartOptions, StartRun, StartRuns};
pub use step::{StepContext, StepError, StepOptions};
pub use worker::WorkflowWorkerBuilder;
