//! The schema of every table. docs/results.md says what each column means.
//!
//! So that stored tables and journals still open, a new column goes last, as an `Option` with `#[serde(default)]`.

use downbeat_core::radio::{Band, Standard};
use downbeat_core::record::{
    CallClass, Cause, End, Ending, Level, LinkKind, Mode, Origin, TransferKind, Verdict, VerdictCause,
};
use downbeat_core::{Kind, Nanos};
use serde::{Deserialize, Serialize};

use crate::Sym;
use crate::table::{Schema, Seed, table};

pub const TABLES: &[Schema] = &[
    Schema::of::<RunRow>(),
    Schema::of::<ComponentRow>(),
    Schema::of::<TestRow>(),
    Schema::of::<StepRow>(),
    Schema::of::<ActionRow>(),
    Schema::of::<TransferRow>(),
    Schema::of::<NetworkRow>(),
    Schema::of::<EventRow>(),
    Schema::of::<MetricRow>(),
    Schema::of::<CallRow>(),
    Schema::of::<RequestRow>(),
    Schema::of::<QueueRow>(),
];

/// The journal stores these by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Row {
    /// A later one replaces an earlier one.
    Component(Box<ComponentRow>),
    /// What the test's row will be if it never ends.
    TestStarted(TestRow),
    Test(TestRow),
    Step(StepRow),
    Action(ActionRow),
    Transfer(TransferRow),
    Network(Box<NetworkRow>),
    Event(EventRow),
    Metric(MetricRow),
    Call(Box<CallRow>),
    Request(Box<RequestRow>),
    Queue(QueueRow),
}

table! {
    "runs" => RunRow {
        format: u64,
        mode: Mode,
        seed: Seed,
        started_at: String,
        duration_ns: Nanos,
        verdict: Verdict,
        exit_code: u16,
        allow_losses: bool,
        score: String,
        lab: String,
        interval_ns: Nanos,
        parameters: String,
        groups: String,
        command: String,
        version: String,
    }
}

table! {
    "components" => ComponentRow {
        component: Sym,
        kind: Kind,
        groups: String,
        origin: Origin,
        presence: String,
        unreachable: Option<String>,
        access_point: Option<Sym>,
        standard: Option<Standard>,
        vars: String,
        hostname: Option<String>,
        os: Option<String>,
        kernel: Option<String>,
        arch: Option<String>,
        cpu: Option<String>,
        cores: Option<u32>,
        memory_bytes: Option<u64>,
        agent_version: Option<String>,
        clock_offset_ns: Option<Nanos>,
        clock_drift_ppm: Option<f64>,
        clock_error_ns: Option<Nanos>,
    }
}

table! {
    "tests" => TestRow {
        test_id: u32,
        suite: Option<Sym>,
        usecase: Option<Sym>,
        requirement: Option<Sym>,
        test: Sym,
        start_ns: Nanos,
        end_ns: Nanos,
        verdict: Verdict,
        message: Option<String>,
        #[serde(default)]
        cause: Option<VerdictCause>,
        #[serde(default)]
        cut_short: Option<bool>,
        #[serde(default)]
        absent: Option<String>,
    }
}

table! {
    "steps" => StepRow {
        test_id: u32,
        test: Option<Sym>,
        step: u64,
        file: Sym,
        line: u32,
        label: Sym,
        start_ns: Nanos,
        end_ns: Nanos,
        members: u32,
        completed: u32,
        dropped: u32,
        slowest: Option<Sym>,
        median_ns: Option<Nanos>,
        start_spread_ns: Option<Nanos>,
        utilization: Option<f64>,
    }
}

table! {
    "actions" => ActionRow {
        test_id: u32,
        test: Option<Sym>,
        step: Option<u64>,
        component: Sym,
        action: Sym,
        operation: bool,
        depth: u16,
        origin: Origin,
        start_ns: Nanos,
        end_ns: Nanos,
        outcome: Ending,
        message: Option<String>,
        assumed: bool,
        network_ns: Option<Nanos>,
        #[serde(default)]
        waiting_ns: Option<Nanos>,
        #[serde(default)]
        service_ns: Option<Nanos>,
    }
}

table! {
    "requests" => RequestRow {
        test_id: u32,
        test: Option<Sym>,
        step: Option<u64>,
        client: Sym,
        server: Option<Sym>,
        operation: Sym,
        origin: Origin,
        start_ns: Nanos,
        end_ns: Nanos,
        outcome: Ending,
        refused: bool,
        bytes_up: Option<u64>,
        bytes_down: Option<u64>,
        connect_ns: Option<Nanos>,
        sent_ns: Option<Nanos>,
        first_byte_ns: Option<Nanos>,
        network_ns: Option<Nanos>,
        waiting_ns: Option<Nanos>,
        service_ns: Option<Nanos>,
        ahead: Option<u32>,
        method: Option<Sym>,
        path: Option<String>,
        status: Option<u16>,
    }
}

table! {
    "queues" => QueueRow {
        test_id: u32,
        test: Option<Sym>,
        server: Sym,
        origin: Origin,
        start_ns: Nanos,
        interval_ns: Nanos,
        workers: Option<u32>,
        busy: f64,
        waiting: f64,
        longest: u32,
        arrived: u64,
        refused: u64,
    }
}

table! {
    "transfers" => TransferRow {
        test_id: u32,
        test: Option<Sym>,
        step: Option<u64>,
        sender: Sym,
        receiver: Sym,
        kind: TransferKind,
        origin: Origin,
        start_ns: Nanos,
        end_ns: Nanos,
        bytes_sent: Option<u64>,
        bytes_received: Option<u64>,
        packets_sent: Option<u64>,
        packets_received: Option<u64>,
        latency_p50_ns: Option<Nanos>,
        latency_p95_ns: Option<Nanos>,
        latency_p99_ns: Option<Nanos>,
        latency_max_ns: Option<Nanos>,
        outcome: Ending,
        #[serde(default)]
        measured_end: Option<End>,
        #[serde(default)]
        bytes_asked: Option<u64>,
    }
}

table! {
    "network" => NetworkRow {
        test_id: u32,
        test: Option<Sym>,
        link: Sym,
        kind: LinkKind,
        origin: Origin,
        standard: Option<Standard>,
        channel: Option<u16>,
        start_ns: Nanos,
        interval_ns: Nanos,
        utilization: Option<f64>,
        tx_bytes: Option<u64>,
        rx_bytes: Option<u64>,
        frames: Option<u64>,
        retries: Option<u64>,
        collisions: Option<u64>,
        drops: Option<u64>,
        stations: Option<u32>,
        airtime_data: Option<f64>,
        airtime_multicast: Option<f64>,
        airtime_retries: Option<f64>,
        airtime_control: Option<f64>,
        airtime_neighbours: Option<f64>,
        #[serde(default)]
        band: Option<Band>,
    }
}

table! {
    "events" => EventRow {
        test_id: u32,
        test: Option<Sym>,
        step: Option<u64>,
        time_ns: Nanos,
        component: Sym,
        kind: Sym,
        level: Level,
        message: String,
        cause: Option<Cause>,
    }
}

table! {
    "metrics" => MetricRow {
        test_id: u32,
        test: Option<Sym>,
        step: Option<u64>,
        time_ns: Nanos,
        component: Sym,
        name: Sym,
        value: f64,
        unit: Option<Sym>,
    }
}

table! {
    "calls" => CallRow {
        test_id: u32,
        test: Option<Sym>,
        step: Option<u64>,
        component: Sym,
        origin: Origin,
        action: Sym,
        call: String,
        arguments: String,
        invalid: String,
        start_ns: Nanos,
        end_ns: Nanos,
        class: CallClass,
        failure: bool,
        code: Option<i32>,
        signal: Option<i32>,
        service_died: bool,
        message: Option<String>,
        assumed: bool,
    }
}
