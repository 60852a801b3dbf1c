use effects::Chance;

use super::*;
use crate::table::Parties;
use crate::token::Credential;
use crate::{AccountId, Dispatch, PipelineId, RefundPolicy, Role, TaskId, TransactionHash};

fn at(seconds: i64) -> Time {
    Time::from_millis(seconds * 1000)
}

fn queued(refund_policy: RefundPolicy) -> TaskRecord {
    let pipeline = PipelineId([3; 12]);
    let dispatch = Dispatch {
        pipeline_id: pipeline,
        role: Role::Auditor,
        title: "Audit".into(),
        description: String::new(),
        amount_fnd: "1".parse().unwrap(),
        transaction_hash: TransactionHash([5; 32]),
    };
    let task = TaskRecord {
        id: TaskId([4; 12]),
        parties: Parties {
            payer: AccountId([1; 12]),
            owner: AccountId([2; 12]),
            pipeline,
        },
        pipeline_name: "Lint".into(),
        dispatch,
        refund_policy,
        callback_token: Credential::for_callback(&Chance::seeded(1)),
        created_at: at(0),
        deadline: at(3600),
        progress: Progress::default(),
    };
    task.funded().task
}

/// A task that worker 1 is sending, for a pipeline that refunds nothing.
fn sending() -> TaskRecord {
    queued(RefundPolicy::None).woken(1, at(0)).unwrap().task
}

fn http(status: u16, body: &'static str) -> Answer {
    Answer::Http {
        status,
        retry_after: None,
        body: body.into(),
    }
}

fn ending(task: &TaskRecord) -> (TaskVerdict, u16, bool) {
    let Phase::Ended {
        verdict,
        code,
        refunded,
        ..
    } = task.progress.phase
    else {
        panic!("{task:?} goes on")
    };
    (verdict, code, refunded)
}

#[test]
fn a_pipeline_that_took_the_task_and_failed_refunds_by_its_policy() {
    for (answer, code) in [
        (http(400, ""), 400),
        (http(200, "<html>"), 500),
        (http(204, ""), 500),
        (http(307, ""), 500),
        (Answer::Broken("cut".into()), 500),
    ] {
        for policy in [RefundPolicy::Full, RefundPolicy::None] {
            let task = queued(policy)
                .woken(1, at(0))
                .unwrap()
                .task
                .answered(1, &answer, at(1))
                .unwrap()
                .task;
            assert_eq!(
                ending(&task),
                (TaskVerdict::Failed, code, policy == RefundPolicy::Full),
                "{answer:?}"
            );
        }
    }
}

#[test]
fn retries_back_off_and_run_out_with_a_refund_whatever_the_policy() {
    for answer in [
        http(429, ""),
        http(502, ""),
        http(503, ""),
        http(504, ""),
        http(521, ""),
        Answer::Unreachable("refused".into()),
    ] {
        let mut task = sending().answered(1, &answer, at(0)).unwrap().task;
        let mut retried_at = Vec::new();
        while let Phase::Backoff { until } = task.progress.phase {
            assert_eq!(task.status(), Status::Pending);
            assert!(task.woken(1, until - Duration::from_millis(1)).is_none());
            retried_at.push(until.as_seconds());
            task = task
                .woken(1, until)
                .unwrap()
                .task
                .answered(1, &answer, until)
                .unwrap()
                .task;
        }
        assert_eq!(retried_at, [1, 3, 7, 15, 31, 63, 127]);
        assert!(matches!(
            ending(&task),
            (TaskVerdict::Failed, 429 | 503, true)
        ));
    }
}

#[test]
fn silence_does_not_show_that_the_pipeline_took_the_task() {
    let task = sending()
        .answered(1, &Answer::Silent("slow".into()), at(20))
        .unwrap()
        .task;
    assert_eq!(ending(&task), (TaskVerdict::Failed, 500, true));
}

#[test]
fn deactivation_refunds_a_task_that_waits_and_leaves_one_that_the_pipeline_has() {
    let after = |status| {
        sending()
            .answered(1, &http(status, ""), at(0))
            .unwrap()
            .task
    };
    for waiting in [queued(RefundPolicy::None), after(429)] {
        let task = waiting.withdrawn(2, at(0)).unwrap().task;
        assert_eq!(ending(&task), (TaskVerdict::Failed, 503, true));
    }
    assert!(sending().withdrawn(2, at(44)).is_none());
    assert!(after(202).withdrawn(2, at(3599)).is_none());
    assert!(after(202).withdrawn(2, at(3600)).unwrap().ends);
}

#[test]
fn retry_after_is_honoured_unless_it_outlasts_the_deadline() {
    let asking = |seconds| {
        let answer = Answer::Http {
            status: 429,
            retry_after: Some(Duration::from_secs(seconds)),
            body: "".into(),
        };
        sending().answered(1, &answer, at(0)).unwrap().task
    };
    assert_eq!(
        asking(1000).progress.phase,
        Phase::Backoff { until: at(1000) }
    );
    assert_eq!(ending(&asking(u64::MAX)), (TaskVerdict::Failed, 429, true));
}

#[test]
fn a_second_worker_waits_for_the_lease_and_then_only_the_first_ones_success_counts() {
    assert!(sending().woken(2, at(44)).is_none());
    let taken = sending().woken(2, at(45)).unwrap().task;
    assert!(
        taken
            .answered(1, &http(500, ""), at(46))
            .unwrap()
            .task
            .is_sent_by(2)
    );
    assert_eq!(
        taken
            .answered(1, &http(200, "{}"), at(46))
            .unwrap()
            .task
            .status(),
        Status::Completed
    );
}

#[test]
fn the_deadline_refunds_a_task_that_was_never_taken_but_not_one_that_was() {
    let accepted = sending()
        .answered(1, &http(202, "Accepted"), at(1))
        .unwrap()
        .task;
    assert!(accepted.woken(2, at(3599)).is_none());
    assert_eq!(
        ending(&accepted.woken(2, at(3600)).unwrap().task),
        (TaskVerdict::Failed, 500, false)
    );
    let unsent = queued(RefundPolicy::None).woken(2, at(3600)).unwrap().task;
    assert_eq!(ending(&unsent), (TaskVerdict::Failed, 503, true));
}

#[test]
fn results_after_the_first_are_only_logged_and_not_for_ever() {
    let mut task = sending()
        .reported(
            &Report {
                status: TaskVerdict::Completed,
                result: None,
            },
            at(1),
        )
        .unwrap()
        .task;
    while let Some(late) = task.reported(
        &Report {
            status: TaskVerdict::Failed,
            result: None,
        },
        at(2),
    ) {
        assert!(!late.ends);
        task = late.task;
    }
    assert_eq!(
        (ending(&task), task.progress.logs),
        ((TaskVerdict::Completed, 200, false), MAX_LOGS)
    );
}
