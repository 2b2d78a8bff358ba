//! From a call to the `Op` that a component carries out.

use std::path::PathBuf;

use downbeat_core::radio::{Impossible, Queueing, Settings, Standard};
use downbeat_core::{Bytes, ComponentId, Kind, Nanos};
use downbeat_operations::{
    Change, Datagrams, Extent, FileOp, Gaps, Impairment, Lifecycle, Load, Op, Peers, Process, ProcessOp, Traffic,
};

use super::{Arguments, Builtin};
use crate::misuse::Misuse;

const DEFAULT_PAYLOAD: Bytes = Bytes(1200);
const DEFAULT_REBOOT_WAIT: Nanos = Nanos::secs(600);

/// The op for this call, if it is one. `peers` are the other ends of a transfer. The caller completes its paths.
pub fn operation(arguments: &Arguments, peers: Peers) -> Result<Option<Op>, Misuse> {
    let (duration, size) = (arguments.duration("duration"), arguments.size("size"));
    let text = |name| arguments.string(name).unwrap_or_default();
    let (traffic, timed) = (|load| Traffic { peers, load }.into(), |change| Op::Change { change, duration });
    Ok(Some(match arguments.builtin {
        Builtin::Ping => Lifecycle::Ping.into(),
        Builtin::Exec | Builtin::Shell => ProcessOp::Exec(process(arguments)).into(),
        Builtin::Start => ProcessOp::Start(process(arguments)).into(),
        Builtin::Copy => FileOp::Copy { from: text("from").into(), to: text("to"), size }.into(),
        Builtin::Collect => FileOp::Collect { pattern: text("path"), into: PathBuf::new(), size }.into(),
        Builtin::Reboot => Op::Lifecycle(Lifecycle::Reboot {
            wait: arguments.duration("wait").unwrap_or(DEFAULT_REBOOT_WAIT),
            redeploy: arguments.flag("redeploy").unwrap_or(false),
        }),
        Builtin::Send => traffic(Load::Send(size.unwrap_or_default())),
        Builtin::Fetch => traffic(Load::Fetch(size.unwrap_or_default())),
        Builtin::Stream => traffic(Load::Stream(datagrams(arguments)?)),
        Builtin::Multicast => traffic(Load::Multicast(datagrams(arguments)?)),
        Builtin::Join => Change::Join(access_point(arguments)?).into(),
        Builtin::Leave => timed(Change::Leave),
        Builtin::Radio => timed(Change::Radio(arguments.flag("on").unwrap_or(true))),
        Builtin::Configure => Change::Configure(Box::new(settings(arguments)?)).into(),
        Builtin::Degrade => timed(Change::Degrade(Some(impairment(arguments)?))),
        Builtin::Restore => Change::Degrade(None).into(),
        _ => return Ok(None),
    }))
}

fn access_point(arguments: &Arguments) -> Result<Option<ComponentId>, Misuse> {
    let Some(group) = arguments.group() else { return Ok(None) };
    match *group.members {
        [only] if group.lab[only].kind == Kind::AccessPoint => Ok(Some(only)),
        _ if *group.members == *group.lab.groups[Kind::AccessPoint.plural()] => Ok(None),
        _ => Err(Misuse::of_value(format!("{} is not one access point", group.title()))
            .hint("name one, or write join() for any")),
    }
}

fn impairment(arguments: &Arguments) -> Result<Impairment, Misuse> {
    let (loss, rate, delay) = (arguments.number("loss"), arguments.rate("rate"), arguments.duration("delay"));
    if loss.is_none() && rate.is_none() && delay.is_none() {
        return Err(Misuse::of_type("this `degrade` changes nothing").hint("give `loss`, `rate` or `delay`"));
    }
    Ok(Impairment { loss: loss.unwrap_or(0.0), rate, delay: delay.unwrap_or_default() })
}

fn process(arguments: &Arguments) -> Box<Process> {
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

fn datagrams(arguments: &Arguments) -> Result<Datagrams, Misuse> {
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
    let settings = Settings {
        standard: arguments.text("standard").and_then(|word| Standard::parse(word)),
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
