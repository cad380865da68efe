//! Starting runs.

use serde_json::Value;

use crate::{
    Context, Error, Executor, Name, Operation, Payload, Result, Topic,
    number::{exact, positive, saturate},
    queue::{Queue, QueueOptions, RunStamps},
    sql::{Param, params, statement},
};

const MAX_VERSION_BYTES: usize = 255;

// Each statement takes the values of `Start::params`, whether or not it uses them all.

statement! {
    INSERT_JOB(
        id, input, key, delay_ms, priority, queue, version, retention_ms, parent, parent_call, dedupe_key, scheduled_for,
        visibility_ms, backoff_base_ms, backoff_max_ms,
    )
    sqlite: "
        {insert_jobs({jobs_of_runs(
            SELECT :now AS now, :queue AS queue, :key AS key, :priority AS priority, :delay_ms AS delay_ms,
                :dedupe_key AS dedupe_key, :scheduled_for AS scheduled_for, :visibility_ms AS visibility_ms,
                :backoff_base_ms AS backoff_base_ms, :backoff_max_ms AS backoff_max_ms)})}
        WHERE NOT EXISTS (SELECT 1 FROM quaystore_runs INDEXED BY quaystore_runs_id WHERE queue = :queue AND id = :id)"
}

statement! {
    INSERT_RUN(
        id, input, key, delay_ms, priority, queue, version, retention_ms, parent, parent_call, dedupe_key, scheduled_for,
        visibility_ms, backoff_base_ms, backoff_max_ms,
    )
    sqlite: "
        {insert_runs(
            SELECT last_insert_rowid() AS job_id, :now AS now, :queue AS queue, coalesce(:id, {random_id}) AS id,
                :key AS key, :input AS input, :version AS version, :retention_ms AS retention_ms, :parent AS parent,
                :parent_call AS parent_call)}
        RETURNING job_id, id"
}

statement! {
    /// Each of the runs' own values is a list.
    START_ALL(
        id, input, key, delay_ms, priority, queue, version, retention_ms, parent, parent_call, dedupe_key, scheduled_for,
        visibility_ms, backoff_base_ms, backoff_max_ms,
    )
    postgres: "
        {start_runs(
            SELECT nextval(format('%I.job_ids', :channel)) AS job_id, coalesce(id, {random_id}) AS id, input, key,
                delay_ms, priority, (SELECT :now) AS now, :queue AS queue, :version AS version,
                :retention_ms AS retention_ms, :parent AS parent, :parent_call AS parent_call, :dedupe_key AS dedupe_key,
                :scheduled_for AS scheduled_for, :visibility_ms AS visibility_ms, :backoff_base_ms AS backoff_base_ms,
                :backoff_max_ms AS backoff_max_ms
            FROM unnest(:id, :input, :key, :delay_ms, :priority) AS given(id, input, key, delay_ms, priority))}
        SELECT job_id, id FROM list"
}

fn check_version(json: &str) -> Result<()> {
    if json.len() > MAX_VERSION_BYTES {
        return Err(Error::invalid("the version is over 255 bytes as JSON; use a number or a short name"));
    }
    match serde_json::from_str(json) {
        Ok(Value::Number(_) | Value::String(_)) => Ok(()),
        _ => Err(Error::invalid(format!("the version must be a number or a string, not {json}"))),
    }
}

/// Checks a workflow handle's name and options, and gives its queue. `version` is JSON text.
pub fn handle(name: &str, options: QueueOptions, retention_ms: Option<i64>, version: Option<String>) -> Result<Queue> {
    if let Some(version) = &version {
        check_version(version)?;
    }
    let retention_ms = retention_ms.map(|ms| positive("the retention", ms)).transpose()?;
    let mut queue = Queue::new(Name::workflow(name)?, options)?;
    queue.runs = Some(RunStamps(retention_ms, version));
    Ok(queue)
}

/// One run's options.
#[derive(Clone, Debug, Default)]
pub struct StartOptions {
    /// Its id. By default it gets a random one.
    pub id: Option<Name>,
    /// The tenant or entity that per-key controls go by.
    pub key: Option<Name>,
    /// How long until it is ready.
    pub delay_ms: Option<i64>,
    /// Higher runs first.
    pub priority: i64,
}

/// A run to start: its input, and its options.
pub type NewRun = (Payload, StartOptions);

/// Starts runs, all or none, and returns their ids in order. An id that exists starts nothing.
pub struct Start {
    workflow: Queue,
    runs: Vec<NewRun>,
    /// For children: their parent's number, and the name of its call.
    pub(super) parent: Option<(i64, Name)>,
    /// For a schedule's run: its job's dedupe key, and its boundary.
    pub(crate) dedupe_key: Option<String>,
    pub(crate) scheduled_for: Option<i64>,
}

impl Start {
    /// Checks the runs' options.
    pub fn new(workflow: Queue, mut runs: Vec<NewRun>) -> Result<Self> {
        for (_, options) in &mut runs {
            options.delay_ms = options.delay_ms.map(saturate);
            exact("the priority", options.priority)?;
        }
        Ok(Self { workflow, runs, parent: None, dedupe_key: None, scheduled_for: None })
    }

    fn params<'a>(&'a self, own: &[Param<'a>]) -> Vec<Param<'a>> {
        let Queue { name, options, runs } = &self.workflow;
        let shared = params![
            name,
            runs.as_ref().and_then(|RunStamps(_, version)| version.as_deref()),
            runs.as_ref().and_then(|RunStamps(retention_ms, _)| *retention_ms),
            self.parent.as_ref().map(|(run, _)| *run),
            self.parent.as_ref().map(|(_, call)| &**call),
            self.dedupe_key.as_deref(),
            self.scheduled_for,
            options.visibility_ms,
            options.backoff_base_ms,
            options.backoff_max_ms,
        ];
        [own, shared].concat()
    }

    /// Gives each run's number and id. The number means nothing if the id existed.
    pub(crate) async fn insert<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<(i64, String)>> {
        cx.need_additions("a workflow")?;
        cx.wake(Topic::Queue(self.workflow.name.clone()));
        if cx.on_postgres() {
            let ids: Vec<_> = self.runs.iter().map(|(_, options)| options.id.as_deref()).collect();
            let inputs: Vec<_> = self.runs.iter().map(|(input, _)| Some(input.as_str())).collect();
            let keys: Vec<_> = self.runs.iter().map(|(_, options)| options.key.as_deref()).collect();
            let delays: Vec<_> = self.runs.iter().map(|(_, options)| options.delay_ms).collect();
            let priorities: Vec<_> = self.runs.iter().map(|(_, options)| Some(options.priority)).collect();
            let params = self.params(params![&ids, &inputs, &keys, &delays, &priorities]);
            return cx.query_each(&START_ALL, &params).await?.map(|row| Ok((row.int()?, row.text()?)));
        }
        let mut started = Vec::new();
        for (input, StartOptions { id, key, delay_ms, priority }) in &self.runs {
            let params = self.params(params![id, input.as_str(), key, *delay_ms, *priority]);
            if cx.execute(&INSERT_JOB, &params).await? == 0 {
                started.push((0, id.as_deref().unwrap_or_default().to_owned()));
                continue;
            }
            let mut rows = cx.query(&INSERT_RUN, &params).await?;
            let mut row = rows.one()?;
            started.push((row.int()?, row.text()?));
        }
        Ok(started)
    }
}

impl Operation for Start {
    type Output = Vec<String>;
    const NAME: &'static str = "start";

    // An id may have to wait for another transaction that starts it.
    fn needs_settings(&self) -> bool {
        self.runs.iter().any(|(_, options)| options.id.is_some())
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<String>> {
        Ok(self.insert(cx).await?.into_iter().map(|(_, id)| id).collect())
    }
}
