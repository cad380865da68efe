//! Settlements that keep failing, sent apart from everything else so that they hold nothing up.
//!
//! A failed batch does not say which of its jobs was at fault, or whether any was. So a *trial* sends one group of
//! settlements alone. If that fails, the next trial renews the same claims. If that lands, the database works and the
//! group is at fault. It is then halved, until the job is found. If the renewal fails too, it looks like an outage.
//!
//! A job that is found has its settlement tried for a few seconds more. Its ack then becomes a retry, whose error
//! says why. If not even that can be stored, its claim is left to lapse.

use std::collections::VecDeque;

use super::{batch::BatchReport, unsettled::Unsettled};
use crate::{
    ErrorText, Event, EventKind, Name,
    queue::{Claim, Outcome},
    timing::{after_failures_ms, renew_after_ms},
};

/// How often one job's settlement is tried alone, which takes about three seconds.
const MOST_TRIES: u32 = 8;

/// With this many here, the fault is probably no one job's, and more jobs would only share their fate.
const MOST_BEFORE_CLAIMS_STOP: usize = 100;

/// Settlements that are tried together.
#[derive(Debug)]
pub(super) struct Group {
    pub(super) members: Vec<Unsettled>,
    /// Why their last trial failed. While it is set, the next trial renews them.
    error: Option<String>,
    try_at: f64,
    /// How often a lone member has failed while the database worked.
    own_failures: u32,
}

impl Group {
    fn new(members: Vec<Unsettled>, try_at: f64) -> Self {
        debug_assert!(!members.is_empty());
        Self { members, error: None, try_at, own_failures: 0 }
    }

    /// Whether its trial renews its claims, rather than settling them.
    pub(super) fn renews(&self) -> bool {
        self.error.is_some()
    }

    pub(super) fn claims(&self) -> Vec<Claim> {
        self.members.iter().map(|member| member.claim).collect()
    }
}

#[derive(Debug, Default)]
pub(super) struct Quarantine {
    groups: VecDeque<Group>,
    /// How many renewals in a row have failed, and when the pause after the last is over.
    outages: u32,
    paused_until: f64,
}

impl Quarantine {
    pub(super) fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.groups.iter().map(|group| group.members.len()).sum::<usize>() >= MOST_BEFORE_CLAIMS_STOP
    }

    pub(super) fn admit(&mut self, members: Vec<Unsettled>, try_at: f64) {
        if !members.is_empty() {
            self.groups.push_back(Group::new(members, try_at));
        }
    }

    /// When the next trial is due.
    pub(super) fn trial_at(&self) -> Option<f64> {
        let first = self.groups.iter().map(|group| group.try_at).reduce(f64::min)?;
        Some(if self.outages > 0 { first.max(self.paused_until) } else { first })
    }

    pub(super) fn take_due(&mut self, now: f64) -> Option<Group> {
        self.trial_at().filter(|at| *at <= now)?;
        let place = self.groups.iter().position(|group| group.try_at <= now)?;
        self.groups.remove(place)
    }

    /// A trial has settled its group.
    pub(super) fn settled(&mut self) {
        self.outages = 0;
    }

    /// A trial has failed.
    pub(super) fn failed(&mut self, mut group: Group, error: &str, now: f64) {
        if group.error.take().is_none() {
            group.error = Some(error.to_owned());
            return self.groups.push_front(group);
        }
        self.outages += 1;
        self.paused_until = now + after_failures_ms(self.outages) as f64;
        // Only the database can say that a claim has lapsed, since its handler may have extended it.
        match &group.members[..] {
            [_] => self.groups.push_back(group),
            _ => self.halve(group, now),
        }
    }

    /// A trial has renewed its group, whose settlement had failed. Gives the report of a job that is found at fault.
    pub(super) fn renewed(&mut self, mut group: Group, report: &BatchReport, queue: &Name, now: f64) -> Option<Event> {
        self.outages = 0;
        let error = group.error.take()?;
        let [only] = &mut group.members[..] else {
            self.halve(group, now);
            return None;
        };
        if report.is_lost(only.claim) {
            return None;
        }
        group.own_failures += 1;
        let event = Event::new(EventKind::SettleFailed, queue).id(only.claim.id).detail(&error);
        let event = (group.own_failures == 1).then_some(event);
        group.try_at = now + after_failures_ms(group.own_failures).min(renew_after_ms(only.claim.lease_ms)) as f64;
        if group.own_failures == MOST_TRIES && matches!(only.outcome, Outcome::Ack(_)) {
            let why = ErrorText::new(&format!("the handler finished, but the job could not be acked: {error}"));
            only.outcome = Outcome::Retry(Some(why), None);
            group.try_at = now;
        }
        // What took the ack's place gets two tries of its own.
        if group.own_failures < MOST_TRIES + 2 {
            self.groups.push_back(group);
        }
        event
    }

    fn halve(&mut self, mut group: Group, now: f64) {
        let second = group.members.split_off(group.members.len() / 2);
        self.groups.push_back(Group::new(group.members, now));
        self.groups.push_back(Group::new(second, now));
    }
}
