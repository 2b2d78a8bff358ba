//! From the conductor's records to rows.

use std::sync::Arc;

use downbeat_core::record::{
    Action, End, Host, Incident, Metric, Origin, Place, QueueSample, RequestRecord, RobustnessCall, Sample, Step, Test,
    TestHead, Transfer, VerdictCause,
};
use downbeat_core::units::Dimension;
use downbeat_core::{ComponentId, Kind, Lab, TestId};
use downbeat_operations::Presence;

use crate::rows::{
    ActionRow, CallRow, ComponentRow, EventRow, MetricRow, NetworkRow, QueueRow, RequestRow, StepRow, TestRow,
    TransferRow,
};
use crate::{Names, Sym};

pub struct Converter {
    pub names: Names,
    lab: Arc<Lab>,
    presence: Vec<Presence>,
    components: Vec<Sym>,
    conductor: Sym,
    access_points: usize,
    tests: rustc_hash::FxHashMap<TestId, Sym>,
}

impl Converter {
    pub fn new(lab: Arc<Lab>, presence: &[Presence]) -> Self {
        assert_eq!(presence.len(), lab.components.len(), "one presence for each component");
        let mut names = Names::default();
        let components = lab.components.iter().map(|component| names.intern(&component.name)).collect();
        let conductor = names.intern("conductor");
        let access_points = lab.components.iter().filter(|component| component.kind == Kind::AccessPoint).count();
        Self {
            names,
            lab,
            presence: presence.to_vec(),
            components,
            conductor,
            access_points,
            tests: Default::default(),
        }
    }

    fn member(&self, id: ComponentId) -> Sym {
        self.components[id.index()]
    }

    fn actor(&self, id: Option<ComponentId>) -> Sym {
        id.map_or(self.conductor, |id| self.member(id))
    }

    fn test_name(&self, id: TestId) -> Option<Sym> {
        self.tests.get(&id).copied()
    }

    fn place(&self, place: Place) -> (u32, Option<Sym>, Option<u64>) {
        (place.test.0, self.test_name(place.test), place.step.map(|step| step.0))
    }

    pub fn component(&self, id: ComponentId, host: Host) -> ComponentRow {
        let (component, presence) = (&self.lab[id], &self.presence[id.index()]);
        let (word, unreachable) = match presence {
            Presence::Simulated => ("simulated", None),
            Presence::Real => ("real", None),
            Presence::Emulated => ("emulated", None),
            Presence::Unreachable(why) => ("unreachable", Some(why.clone())),
            Presence::Unmanaged => ("unmanaged", None),
            Presence::Assumed => ("assumed", None),
        };
        // Of a real radio, only what the lab file states is applied, and it joins whichever access point it likes.
        let modelled = presence.is_modelled() || *presence == Presence::Emulated;
        let starts_on = component.station().map(|station| station.access_point);
        let standard = component.radio().map(|radio| radio.standard);
        ComponentRow {
            component: self.member(id),
            kind: component.kind,
            groups: component.groups.iter().map(|group| &**group).collect::<serde_json::Value>().to_string(),
            origin: if presence.is_modelled() { Origin::Simulated } else { Origin::Measured },
            presence: word.into(),
            unreachable,
            access_point: starts_on.filter(|_| modelled || self.access_points == 1).map(|id| self.member(id)),
            standard: if modelled { standard } else { component.machine.stated.standard },
            vars: serde_json::Value::Object(downbeat_secret::masked_vars(&component.vars)).to_string(),
            hostname: host.hostname,
            os: host.os,
            kernel: host.kernel,
            arch: host.arch,
            cpu: host.cpu,
            cores: host.cores,
            memory_bytes: host.memory_bytes,
            agent_version: host.agent_version,
            clock_offset_ns: host.clock_offset,
            clock_drift_ppm: host.clock_drift_ppm,
            clock_error_ns: host.clock_error,
        }
    }

    pub fn test_started(&mut self, head: TestHead) -> TestRow {
        let cause = Some(VerdictCause::Interrupted);
        self.test(Test { end: head.start, head, cause, message: None, cut_short: true, absent: Vec::new() })
    }

    pub fn test(&mut self, test: Test) -> TestRow {
        let (verdict, Test { head, end, cause, message, cut_short, absent }) = (test.verdict(), test);
        let test = self.names.intern(&head.name);
        self.tests.insert(head.id, test);
        let [suite, usecase, requirement] =
            [head.suite, head.usecase, head.requirement].map(|name| name.map(|name| self.names.intern(&name)));
        let absent = absent.iter().map(|&id| &*self.lab[id].name).collect::<serde_json::Value>().to_string();
        let (test_id, start_ns, end_ns, cut_short, absent) =
            (head.id.0, head.start, end, Some(cut_short), Some(absent));
        TestRow {
            test_id,
            suite,
            usecase,
            requirement,
            test,
            start_ns,
            end_ns,
            verdict,
            message,
            cause,
            cut_short,
            absent,
        }
    }

    pub fn step(&mut self, step: Step) -> StepRow {
        StepRow {
            test_id: step.test.0,
            test: self.test_name(step.test),
            step: step.id.0,
            file: self.names.intern(&step.file),
            line: step.line,
            label: self.names.intern(&step.label),
            start_ns: step.start,
            end_ns: step.end,
            members: step.members,
            completed: step.completed,
            dropped: step.dropped,
            slowest: step.slowest.map(|id| self.member(id)),
            median_ns: step.median,
            start_spread_ns: step.start_spread,
            utilization: step.utilization,
        }
    }

    #[inline]
    pub fn action(&mut self, action: Action) -> ActionRow {
        let (test_id, test, step) = self.place(action.place);
        ActionRow {
            test_id,
            test,
            step,
            component: self.actor(action.component),
            action: self.names.intern(&action.name),
            operation: action.operation,
            depth: action.depth,
            origin: action.origin,
            start_ns: action.start,
            end_ns: action.end,
            outcome: action.outcome,
            message: action.message,
            assumed: action.assumed,
            network_ns: action.network,
            waiting_ns: action.waiting,
            service_ns: action.service,
        }
    }

    pub fn request(&mut self, request: RequestRecord) -> RequestRow {
        let (test_id, test, step) = self.place(request.place);
        RequestRow {
            test_id,
            test,
            step,
            client: self.actor(request.client),
            server: request.server.map(|id| self.member(id)),
            operation: self.names.intern(&request.operation),
            origin: request.origin,
            start_ns: request.start,
            end_ns: request.end,
            outcome: request.outcome,
            refused: request.refused,
            bytes_up: request.bytes_up,
            bytes_down: request.bytes_down,
            connect_ns: request.connect,
            sent_ns: request.sent,
            first_byte_ns: request.first_byte,
            network_ns: request.network,
            waiting_ns: request.waiting,
            service_ns: request.service,
            ahead: request.ahead,
            method: request.method.map(|method| self.names.intern(&method)),
            path: request.path,
            status: request.status,
        }
    }

    pub fn queue(&mut self, test: TestId, server: &str, origin: Origin, sample: QueueSample) -> QueueRow {
        QueueRow {
            test_id: test.0,
            test: self.test_name(test),
            server: self.names.intern(server),
            origin,
            start_ns: sample.start,
            interval_ns: sample.interval,
            workers: sample.workers,
            busy: sample.busy,
            waiting: sample.waiting,
            longest: sample.longest,
            arrived: sample.arrived,
            refused: sample.refused,
        }
    }

    #[inline]
    pub fn transfer(&self, place: Place, transfer: Transfer) -> TransferRow {
        let (test_id, test, step) = self.place(place);
        let is_real =
            |id: ComponentId| transfer.origin == Origin::Simulated && self.presence[id.index()] == Presence::Real;
        TransferRow {
            test_id,
            test,
            step,
            sender: self.member(transfer.sender),
            receiver: self.member(transfer.receiver),
            kind: transfer.kind,
            origin: transfer.origin,
            start_ns: transfer.start,
            end_ns: transfer.end,
            bytes_asked: transfer.bytes_asked,
            bytes_sent: transfer.bytes_sent,
            bytes_received: transfer.bytes_received,
            packets_sent: transfer.packets_sent,
            packets_received: transfer.packets_received,
            latency_p50_ns: transfer.latency.map(|latency| latency.p50),
            latency_p95_ns: transfer.latency.map(|latency| latency.p95),
            latency_p99_ns: transfer.latency.map(|latency| latency.p99),
            latency_max_ns: transfer.latency.map(|latency| latency.max),
            outcome: transfer.outcome,
            measured_end: is_real(transfer.sender)
                .then_some(End::Sender)
                .or(is_real(transfer.receiver).then_some(End::Receiver)),
        }
    }

    pub fn sample(&self, sample: Sample) -> NetworkRow {
        NetworkRow {
            test_id: sample.test.0,
            test: self.test_name(sample.test),
            link: self.member(sample.link),
            kind: sample.kind,
            origin: sample.origin,
            standard: sample.standard,
            band: sample.band,
            channel: sample.channel,
            start_ns: sample.start,
            interval_ns: sample.interval,
            utilization: sample.utilization,
            tx_bytes: sample.tx_bytes,
            rx_bytes: sample.rx_bytes,
            frames: sample.frames,
            retries: sample.retries,
            collisions: sample.collisions,
            drops: sample.drops,
            stations: sample.stations,
            airtime_data: sample.airtime.map(|airtime| airtime.data),
            airtime_multicast: sample.airtime.map(|airtime| airtime.multicast),
            airtime_retries: sample.airtime.map(|airtime| airtime.retries),
            airtime_control: sample.airtime.map(|airtime| airtime.control),
            airtime_neighbours: sample.airtime.map(|airtime| airtime.neighbours),
        }
    }

    pub fn incident(&mut self, incident: Incident) -> EventRow {
        let (test_id, test, step) = self.place(incident.place);
        let Incident { time, level, message, cause, .. } = incident;
        let (component, kind) = (self.actor(incident.component), self.names.intern(incident.kind));
        EventRow { test_id, test, step, time_ns: time, component, kind, level, message, cause }
    }

    pub fn call(&mut self, call: RobustnessCall) -> CallRow {
        let (test_id, test, step) = self.place(call.place);
        let arguments = call.arguments.iter().map(|argument| (&*argument.parameter, &*argument.value));
        let invalid = call.arguments.iter().filter(|argument| !argument.valid).map(|argument| &*argument.parameter);
        CallRow {
            test_id,
            test,
            step,
            component: self.member(call.component),
            origin: call.origin,
            action: self.names.intern(&call.action),
            arguments: arguments.collect::<serde_json::Value>().to_string(),
            invalid: invalid.collect::<serde_json::Value>().to_string(),
            failure: call.is_failure(),
            call: call.id,
            start_ns: call.start,
            end_ns: call.end,
            class: call.class,
            code: call.code,
            signal: call.signal,
            service_died: call.service_died,
            message: call.message,
            assumed: call.assumed,
        }
    }

    pub fn metric(&mut self, metric: Metric) -> MetricRow {
        let (test_id, test, step) = self.place(metric.place);
        let unit = match metric.value.dimension {
            Dimension::Number => None,
            Dimension::Share => Some("share"),
            Dimension::Duration => Some("ns"),
            Dimension::Size => Some("B"),
            Dimension::Rate => Some("bps"),
        };
        MetricRow {
            test_id,
            test,
            step,
            time_ns: metric.time,
            component: self.actor(metric.component),
            name: self.names.intern(&metric.name),
            value: metric.value.value,
            unit: unit.map(|unit| self.names.intern(unit)),
        }
    }
}
