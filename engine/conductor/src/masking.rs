//! Keeps secrets out of what leaves the conductor for people: its records, and views of a live run.
//!
//! A test's name is masked when it is made, since it also names folders and is matched with results. Text that is to be
//! cut is masked first.

use downbeat_core::record::{Record, kinds};
use downbeat_core::steer::{Snapshot, Steer};
use downbeat_secret::{mask, mask_in_place};

#[inline]
pub fn mask_record(record: &mut Record) {
    if !downbeat_secret::any() {
        return;
    }
    match record {
        Record::Test(test) => test.message.iter_mut().for_each(mask_in_place),
        Record::Action(action) => action.message.iter_mut().for_each(mask_in_place),
        // It is JSON, which `masked_steer` has seen to.
        Record::Incident(incident) if incident.kind == kinds::STEERED => {}
        Record::Incident(incident) => mask_in_place(&mut incident.message),
        Record::Metric(metric) => mask_in_place(&mut metric.name),
        Record::Request(request) => request.path.iter_mut().for_each(mask_in_place),
        Record::Call(call) => {
            call.message.iter_mut().for_each(mask_in_place);
            call.arguments.iter_mut().for_each(|argument| mask_in_place(&mut argument.value));
        }
        Record::TestStarted(_)
        | Record::Step(_)
        | Record::Transfers(..)
        | Record::Sample(_)
        | Record::Queue(..)
        | Record::Host(..)
        | Record::ReportWanted => {}
    }
}

/// As it is recorded.
pub fn masked_steer(steer: &Steer) -> Steer {
    let mut steer = steer.clone();
    match &mut steer {
        Steer::Set { value, .. } => mask_in_place(value),
        Steer::Publish { name, properties } => {
            mask_in_place(name);
            *properties = properties.iter().map(|(name, value)| (mask(name).into(), mask(value).into())).collect();
        }
        _ => {}
    }
    steer
}

pub fn masked_snapshot(mut snapshot: Snapshot) -> Snapshot {
    snapshot.parameters.values_mut().for_each(mask_in_place);
    snapshot.members.iter_mut().flat_map(|member| &mut member.status).for_each(mask_in_place);
    for resource in &mut snapshot.resources {
        mask_in_place(&mut resource.name);
        resource.holders.iter_mut().flat_map(|holder| &mut holder.item).for_each(mask_in_place);
    }
    snapshot.queues = snapshot.queues.into_iter().map(|(name, length)| (mask(&name).into(), length)).collect();
    snapshot
}
