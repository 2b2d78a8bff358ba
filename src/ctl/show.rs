//! A run's answers as text for a terminal.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use downbeat_core::record::{Level, kinds};
use downbeat_core::steer::{MemberState, ResourceView};
use downbeat_live::Status;
use downbeat_live::log::Line;
use downbeat_store::text::{clock, counted, cut, duration, one_line, some_of};

/// How many names a list shows, how many statuses, and how much of each.
const NAMES: usize = 5;
const STATUSES: usize = 20;
const WIDTH: usize = 100;

pub fn line(Line { time_ns, component, kind, level, message, .. }: &Line) -> String {
    let kind = if kind == kinds::LOG { String::new() } else { format!("{kind}: ") };
    let message = message.trim_end().lines().map(one_line).collect::<Vec<_>>().join("\n    ");
    format!("{}  {level:7}  {component:12}  {kind}{message}", clock(*time_ns))
}

pub fn levels(levels: &[Level]) -> String {
    levels.iter().map(|level| level.as_str()).collect::<Vec<_>>().join(" ")
}

pub fn status(Status { about, verdict, steps_done, now, .. }: &Status) -> String {
    let state = match verdict {
        Some(verdict) => verdict.as_str(),
        None if now.held && now.steps.is_empty() => "held",
        None if now.held => "to be held after this step",
        None => "running",
    };
    let done = counted(*steps_done, "step");
    let mut lines = vec![
        format!("{} on {} ({}): {state} at {}, {done} done", about.score, about.lab, about.mode, clock(now.time_ns)),
        format!("Folder   {}", about.folder),
        format!("Test     {}", now.test),
    ];
    for step in &now.steps {
        let (done, time) = (step.members - step.waiting_for.len(), duration(now.time_ns - step.start_ns));
        lines.push(format!("Step     {}:{}  {}", step.file, step.line, cut(&step.label, WIDTH)));
        let missing = some_of(&step.waiting_for, NAMES);
        lines.push(format!("         {done} of {} done after {time}, waiting for {missing}", step.members));
    }
    let count = |state: &MemberState| match now.members.iter().filter(|member| member.state == *state).count() {
        0 => None,
        count => Some(format!("{count} {state}")),
    };
    lines.push(format!("Members  {}", MemberState::ALL.iter().filter_map(count).collect::<Vec<_>>().join(", ")));
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for member in now.members.iter().filter(|member| member.status.is_some() || member.state >= MemberState::Silent) {
        let status = member.status.as_deref().unwrap_or_default();
        alike.entry((Reverse(member.state), status)).or_default().push(member.name.clone());
    }
    lines.extend(alike.iter().take(STATUSES).map(|((Reverse(state), status), names)| {
        format!("         {state:7}  {:24}  {}", some_of(names, 1), cut(status, WIDTH))
    }));
    if alike.len() > STATUSES {
        lines.push(format!("         and {} more statuses, in --json", alike.len() - STATUSES));
    }
    lines.extend(now.parameters.iter().map(|(name, value)| format!("Param    {name} = {value}")));
    lines.extend(now.queues.iter().filter(|(_, n)| **n > 0).map(|(name, n)| format!("Queue    {name} holds {n}")));
    lines.push(format!("Levels   {}", levels(&now.levels)));
    lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n")
}

pub fn locks(resources: &[ResourceView]) -> String {
    let describe = |ResourceView { name, machine, size, holders, waiting }: &ResourceView| {
        let mut text = name.clone() + &machine.as_ref().map_or(String::new(), |machine| format!(" on {machine}"));
        text += &format!(": {} of {size} held", holders.len());
        for (at, holder) in holders.iter().enumerate() {
            text.extend([if at == 0 { " by " } else { ", " }, &holder.member]);
            text.extend(holder.item.as_ref().map(|item| format!(" ({item})")));
        }
        text.extend(waiting.first().map(|_| format!("; waiting: {}", some_of(waiting, NAMES))));
        one_line(&text)
    };
    match resources {
        [] => "nothing is held or declared".into(),
        _ => resources.iter().map(describe).collect::<Vec<_>>().join("\n"),
    }
}
