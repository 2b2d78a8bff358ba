//! From a call's arguments to the parts of an `Op`.

use downbeat_core::radio::{Band, Impossible, Queueing, Settings, Standard};
use downbeat_core::{Bytes, ComponentId, Kind};
use downbeat_operations::{Datagrams, Extent, Gaps, Impairment, Process};

use super::{Arguments, Builtin};
use crate::misuse::Misuse;

const DEFAULT_PAYLOAD: Bytes = Bytes(1200);

pub(super) fn access_point(arguments: &Arguments) -> Result<Option<ComponentId>, Misuse> {
    let Some(group) = arguments.group() else { return Ok(None) };
    match *group.members {
        [only] if group.lab[only].kind == Kind::AccessPoint => Ok(Some(only)),
        _ if *group.members == *group.lab.groups[Kind::AccessPoint.plural()] => Ok(None),
        _ => Err(Misuse::of_value(format!("{} is not one access point", group.title()))
            .hint("name one, or write join() for any")),
    }
}

pub(super) fn impairment(arguments: &Arguments) -> Result<Impairment, Misuse> {
    let (loss, rate, delay) = (arguments.number("loss"), arguments.rate("rate"), arguments.duration("delay"));
    if loss.is_none() && rate.is_none() && delay.is_none() {
        return Err(Misuse::of_type("this `degrade` changes nothing").hint("give `loss`, `rate` or `delay`"));
    }
    Ok(Impairment { loss: loss.unwrap_or(0.0), rate, delay: delay.unwrap_or_default() })
}

pub(super) fn process(arguments: &Arguments) -> Box<Process> {
    let pair = |text: &String| text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
    Box::new(Process {
        program: arguments.at(0).to_string(),
        shell: arguments.builtin == Builtin::Shell,
        args: arguments.strings("args"),
        env: arguments.strings("env").iter().filter_map(pair).collect(),
        cwd: arguments.string("cwd"),
        stdin: arguments.string("stdin"),
        user: arguments.string("user"),
        check: arguments.flag("check").unwrap_or(true),
        assume: arguments.string("assume"),
    })
}

pub(super) fn datagrams(arguments: &Arguments) -> Result<Datagrams, Misuse> {
    let extent = match (arguments.duration("duration"), arguments.size("size")) {
        (Some(duration), None) => Extent::Duration(duration),
        (None, Some(size)) => Extent::Size(size),
        _ => return Err(Misuse::of_type("`multicast` needs either `size` or `duration`").hint("give just one of them")),
    };
    let gaps = arguments.text("gaps").and_then(|word| Gaps::parse(word)).unwrap_or(Gaps::Even);
    if gaps != Gaps::Even && arguments.rate("rate").is_none() {
        return Err(Misuse::of_value("at `rate = max` there are no gaps to draw").hint("give a rate, or remove `gaps`"));
    }
    Ok(Datagrams {
        rate: arguments.rate("rate"),
        extent,
        payload: arguments.size("payload").unwrap_or(DEFAULT_PAYLOAD),
        gaps,
    })
}

pub(crate) fn settings(arguments: &Arguments) -> Result<Settings, Misuse> {
    if arguments.is_empty() {
        return Err(Misuse::of_type("this `configure` changes nothing").hint("give a setting, such as channel = 6"));
    }
    let band = arguments.number("band").map(Band::in_ghz).transpose();
    let settings = Settings {
        standard: arguments.text("standard").and_then(|word| Standard::parse(word)),
        band: band.map_err(|why| Misuse::of_value("this `band` cannot be").hint(why))?,
        channel: arguments.number("channel").map(|n| n as u16),
        width: arguments.number("width").map(|n| n as u16),
        rate: arguments.rate("rate"),
        mcs: arguments.number("mcs").map(|n| n as u8),
        spatial_streams: arguments.number("spatial_streams").map(|n| n as u8),
        rts: arguments.flag("rts"),
        multicast_rate: arguments.rate("multicast_rate"),
        queue: arguments.text("queue").and_then(|word| Queueing::parse(word)),
        max_clients: arguments.number("max_clients").map(|n| n as u32),
        background: arguments.number("background"),
    };
    settings
        .check()
        .map_err(|Impossible { key, why }| Misuse::of_value(format!("this `{key}` cannot be")).hint(why))?;
    Ok(settings)
}
