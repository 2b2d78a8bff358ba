//! The built-in functions and operations: what each takes, and what each means.

mod abilities;
mod arguments;
mod http;
mod operands;
mod pure;
mod response;
mod want;

pub use self::http::{Hosts, Http, shown_url};
pub use abilities::{Abilities, Ability};
pub use arguments::{Arguments, Arity, Misplaced, bind};
pub(crate) use operands::settings;
pub use pure::{Surroundings, evaluate};
pub use response::Assumption;
pub use want::Want;

use std::path::PathBuf;

use downbeat_core::Nanos;
use downbeat_core::radio::{Queueing, Standard};
use downbeat_core::record::Level;
use downbeat_operations::{Change, FileOp, Gaps, Lifecycle, Load, Op, Peers, ProcessOp, Traffic};

use self::operands::{access_point, datagrams, impairment, process};
use crate::misuse::Misuse;

const DEFAULT_REBOOT_WAIT: Nanos = Nanos::secs(600);

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub want: Want,
    pub arity: Arity,
}

/// Where a builtin's work is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Computes a value, and takes no time.
    Pure,
    /// Gives what was read from a file or the environment before the run.
    Input,
    /// Reads the test's results so far.
    Summary,
    /// An operation that the conductor carries out itself.
    Conducted,
    /// An operation on what members share: locks, pools, events and queues.
    Coordinating,
    /// An operation for a component that has this ability.
    Performed(Ability),
}

macro_rules! builtins {
    ($($variant:ident $name:literal $class:expr, ($($arity:ident $parameter:ident: $want:expr),*);)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Builtin { $($variant),* }

        impl Builtin {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn class(self) -> Class {
                use {Ability::*, Class::*};
                match self { $(Self::$variant => $class),* }
            }

            pub fn parameters(self) -> &'static [Parameter] {
                use Want::*;
                match self {
                    $(Self::$variant => const {
                        &[$(Parameter { name: stringify!($parameter), want: $want, arity: Arity::$arity }),*]
                    }),*
                }
            }
        }
    };
}

builtins! {
    Uniform "uniform" Pure, (Required a: Quantity, Required b: Quantity);
    Normal "normal" Pure, (Required mean: Quantity, Required sd: Quantity);
    Lognormal "lognormal" Pure, (Required median: Quantity, Required sigma: Number);
    Exponential "exponential" Pure, (Required mean: Quantity);
    Chance "chance" Pure, (Required p: Share);
    Choose "choose" Pure, (Required from: Any, Optional weights: List);
    Valid "valid" Pure, (Rest values: Any);
    Invalid "invalid" Pure, (Rest values: Any);
    Pick "pick" Pure, (Required group: Group, Required n: Portion);
    First "first" Pure, (Required group: Group, Required n: Portion);
    Count "count" Pure, (Required group: Any);
    Len "len" Pure, (Required value: Any);
    Trim "trim" Pure, (Required text: Text);
    Contains "contains" Pure, (Required within: Any, Required part: Any);
    Matches "matches" Pure, (Required text: Text, Required pattern: Pattern);
    Split "split" Pure, (Required text: Text, Optional separator: Text);
    Number "number" Pure, (Required text: Any);
    Json "json" Pure, (Required value: Any);
    UrlEncode "url_encode" Pure, (Required value: Any);
    ParseJson "parse_json" Pure, (Required text: Text);
    Min "min" Pure, (Required a: Quantity, Required b: Quantity);
    Max "max" Pure, (Required a: Quantity, Required b: Quantity);
    Abs "abs" Pure, (Required value: Quantity);
    Round "round" Pure, (Required value: Number);
    Floor "floor" Pure, (Required value: Number);
    Ceil "ceil" Pure, (Required value: Number);
    Now "now" Pure, ();

    Read "read" Input, (Required path: Path, Optional secret: Bool);
    Csv "csv" Input, (Required path: Path, Optional secret: Texts, Optional separator: Text);
    Env "env" Input, (Required name: Text, Optional default: Shown, Optional secret: Bool);

    Utilization "utilization" Summary, (Required group: Group);
    Durations "durations" Summary, (Required action: Text);
    Delivery "delivery" Summary, (Required group: Group);
    Recorded "recorded" Summary, (Required name: Text);

    Sleep "sleep" Conducted, (Required duration: Duration);
    Log "log" Conducted, (Required msg: Shown, Optional level: Word(Level::WORDS));
    Record "record" Conducted, (Required name: Text, Required value: Quantity);
    Expect "expect" Conducted, (Required cond: Bool, Optional msg: Shown);
    Fail "fail" Conducted, (Optional msg: Shown);
    Report "report" Conducted, ();
    Status "status" Conducted, (Required text: Shown);
    LogLevels "log_levels" Conducted, (Rest levels: Word(Level::WORDS));

    Lock "lock" Coordinating, (Required name: Shown, Optional timeout: Duration);
    Unlock "unlock" Coordinating, (Required name: Shown);
    Semaphore "semaphore" Coordinating, (Required name: Shown, Required count: Whole, Optional per_machine: Bool);
    Pool "pool" Coordinating, (Required name: Shown, Required items: List, Optional per_machine: Bool);
    Acquire "acquire" Coordinating, (Required name: Shown, Optional timeout: Duration);
    Release "release" Coordinating, (Required name: Shown, Optional item: Any);
    Publish "publish" Coordinating, (Required event: Shown, Fields properties: Any);
    WaitFor "wait_for" Coordinating, (Required event: Shown, Optional timeout: Duration);
    Put "put" Coordinating, (Required queue: Shown, Required value: Any);
    Take "take" Coordinating, (Required queue: Shown, Optional timeout: Duration);

    Crash "crash" Performed(Member), ();

    Ping "ping" Performed(Answering), ();
    Exec "exec" Performed(Processes), (Required program: Path, Rest args: Texts, Optional env: Environment,
        Optional cwd: Path, Optional stdin: Content, Optional user: Text, Optional check: Bool, Optional assume: Content);
    Shell "shell" Performed(Processes), (Required script: Text, Rest args: Texts, Optional env: Environment,
        Optional cwd: Path, Optional stdin: Content, Optional user: Text, Optional check: Bool, Optional assume: Content);
    Start "start" Performed(Processes), (Required program: Path, Rest args: Texts, Optional env: Environment,
        Optional cwd: Path, Optional stdin: Content, Optional user: Text, Optional assume: Content, Optional check: Bool);
    Http "http" Performed(Processes), (Required url: Text, Optional method: Text, Optional body: Any,
        Optional headers: Map, Optional timeout: Duration, Optional check: Bool, Optional ca: Text, Optional assume: Any);
    Stop "stop" Conducted, (Required handle: Handle);
    Running "running" Conducted, (Required handle: Handle);
    Copy "copy" Performed(Answering), (Required from: Path, Required to: Path, Optional size: Size);
    Collect "collect" Performed(Answering), (Required path: Path, Optional size: Size);
    Write "write" Performed(Answering), (Required path: File, Required content: Document);
    Reboot "reboot" Performed(Machine), (Optional wait: Duration, Optional redeploy: Bool);
    Send "send" Performed(Traffic), (Required to: Group, Required size: Size);
    Fetch "fetch" Performed(Traffic), (Required from: Group, Required size: Size);
    Request "request" Performed(Traffic), (Required to: Group, Required up: Size, Required down: Size,
        Optional work: Duration);
    Stream "stream" Performed(Traffic), (Required to: Group, Required rate: RateOrMax, Required duration: Duration,
        Optional payload: Payload, Optional gaps: Word(Gaps::WORDS));
    Multicast "multicast" Performed(Traffic), (Required to: Group, Required rate: RateOrMax, Optional size: Size,
        Optional duration: Duration, Optional payload: Payload, Optional gaps: Word(Gaps::WORDS));
    Join "join" Performed(Station), (Optional access_point: Group);
    Leave "leave" Performed(Station), (Optional duration: Duration);
    Radio "radio" Performed(Radio), (Required on: Bool, Optional duration: Duration);
    Configure "configure" Performed(Radio), (Optional channel: Whole, Optional standard: Word(Standard::WORDS),
        Optional width: Whole, Optional rate: RadioRate, Optional mcs: Whole, Optional spatial_streams: Whole,
        Optional rts: Bool, Optional multicast_rate: RadioRate, Optional queue: Word(Queueing::WORDS),
        Optional max_clients: Whole, Optional background: Share, Optional band: Number);
    Degrade "degrade" Performed(Machine), (Optional loss: Share, Optional rate: Rate, Optional delay: Duration,
        Optional duration: Duration);
    Restore "restore" Performed(Machine), ();
}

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
        Builtin::Write => {
            FileOp::Write { to: text("path"), content: arguments.text("content").cloned().unwrap_or_default() }.into()
        }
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

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|builtin| builtin.name() == name)
    }

    /// Whether each call is a row in actions.parquet.
    pub fn is_operation(self) -> bool {
        matches!(self.class(), Class::Conducted | Class::Coordinating | Class::Performed(_))
    }
}
