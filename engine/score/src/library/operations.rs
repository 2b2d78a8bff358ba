//! From a call to the `Op` that a component carries out.

use std::path::PathBuf;

use downbeat_core::radio::{Band, Queueing, Settings, Standard};
use downbeat_core::{Bytes, Kind, Nanos};
use downbeat_operations::{Datagrams, Extent, Gaps, Impairment, Op, Peers, Process};

use super::{Arguments, Builtin};
use crate::misuse::Misuse;

const DEFAULT_PAYLOAD: Bytes = Bytes(1200);
const DEFAULT_REBOOT_WAIT: Nanos = Nanos::secs(600);

/// The op for this call, if it is one. `peers` are the other ends of a transfer. The caller completes its paths.
pub fn operation(arguments: &Arguments, peers: Peers) -> Result<Option<Op>, Misuse> {
    let (duration, size) = (arguments.duration("duration"), arguments.size("size"));
    let text = |name| arguments.string(name).unwrap_or_default();
    Ok(Some(match arguments.builtin {
        Builtin::Ping => Op::Ping,
        Builtin::Exec | Builtin::Shell => Op::Exec(process(arguments)),
        Builtin::Start => Op::Start(process(arguments)),
        Builtin::Copy => Op::Copy { from: text("from").into(), to: text("to"), size },
        Builtin::Collect => Op::Collect { pattern: text("path"), into: PathBuf::new(), size },
        Builtin::Reboot => Op::Reboot {
            wait: arguments.duration("wait").unwrap_or(DEFAULT_REBOOT_WAIT),
            redeploy: arguments.flag("redeploy").unwrap_or(false),
        },
        Builtin::Send => Op::Send { to: peers, size: size.unwrap_or_default() },
        Builtin::Fetch => Op::Fetch { from: peers, size: size.unwrap_or_default() },
        Builtin::Stream => Op::Stream { to: peers, datagrams: datagrams(arguments)? },
        Builtin::Multicast => Op::Multicast { to: peers, datagrams: datagrams(arguments)? },
        Builtin::Join => match arguments.group() {
            None => Op::Join(None),
            Some(group) => match *group.members {
                [only] if group.lab[only].kind == Kind::AccessPoint => Op::Join(Some(only)),
                _ if *group.members == *group.lab.groups[Kind::AccessPoint.plural()] => Op::Join(None),
                _ => {
                    return Err(Misuse::of_value(format!("{} is not one access point", group.title()))
                        .hint("name one, or write join() for any"));
                }
            },
        },
        Builtin::Leave => Op::Leave { duration },
        Builtin::Radio => Op::Radio { on: arguments.flag("on").unwrap_or(true), duration },
        Builtin::Configure => Op::Configure(Box::new(settings(arguments)?)),
        Builtin::Degrade => {
            let (loss, rate, delay) = (arguments.number("loss"), arguments.rate("rate"), arguments.duration("delay"));
            if loss.is_none() && rate.is_none() && delay.is_none() {
                return Err(Misuse::of_type("this `degrade` changes nothing").hint("give `loss`, `rate` or `delay`"));
            }
            Op::Degrade {
                impairment: Impairment { loss: loss.unwrap_or(0.0), rate, delay: delay.unwrap_or_default() },
                duration,
            }
        }
        Builtin::Restore => Op::Restore,
        _ => return Ok(None),
    }))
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
    Ok(Datagrams {
        rate: arguments.rate("rate"),
        extent,
        payload: arguments.size("payload").unwrap_or(DEFAULT_PAYLOAD),
        gaps,
    })
}

fn settings(arguments: &Arguments) -> Result<Settings, Misuse> {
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
        .channel
        .map(Band::checked)
        .transpose()
        .map_err(|impossible| Misuse::of_value("this `channel` cannot be").hint(impossible.why))?;
    Ok(settings)
}
