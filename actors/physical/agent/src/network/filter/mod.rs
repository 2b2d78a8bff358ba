//! Cuts and impairs a link with nftables and `tc`, leaving the rules and queues that it already has in place.
//!
//! Two things would make a loss no real loss. The kernel passes TCP segments about in bundles, which are lost or kept
//! whole, so each direction first goes through a device that takes only single packets. And a packet that is dropped
//! on its way out is refused to its sender, who then tries again at no cost, so it is sent nowhere instead.

mod losses;
mod queues;
mod reach;
mod scope;

use downbeat_core::Nanos;
use downbeat_operations::Impairment;
use downbeat_platform::machine::IS_LINUX;

use self::reach::Reach;
use self::scope::Scope;
use super::site::Site;
use super::step::Step;

/// What impairments have set up so far, and the next one can use. It goes when the link is restored.
#[derive(Clone, Copy, Default)]
pub struct Scaffold {
    marks: bool,
    detours: bool,
    pairs: bool,
    loses: bool,
    /// That of the detours' queues.
    handle: u8,
}

/// An access point's impairment holds on to its radio's interfaces, some of which hostapd removes when it stops. So it
/// is to be undone before that, and made afresh afterwards.
pub struct Filter<'a> {
    pub site: &'a Site,
    pub interface: &'a str,
}

impl Filter<'_> {
    /// Loses every IP packet, as if the cable were out. Finding a neighbour's address is left to work.
    pub fn cut(&self, name: &str, spare_control: bool) -> Step {
        losses::all(&self.scope(Reach::of_interface(self.interface)), name, spare_control)
    }

    /// The steps that put `impairment` in the place of whatever `scaffold` holds, with no moment of neither.
    pub fn degrade(&self, impairment: Impairment, scaffold: &mut Scaffold) -> Result<Vec<Step>, String> {
        if !IS_LINUX {
            return Err("degrade() needs Linux, for tc and nftables".into());
        }
        let scope = self.scope(Reach::of(self.site, self.interface));
        let loses_some = impairment.loss > 0.0 && impairment.loss < 1.0;
        let shapes = impairment.rate.is_some() || impairment.delay > Nanos::ZERO;
        let (before, mut queueing, mut losing) = (*scaffold, Vec::new(), Vec::new());
        *scaffold = Scaffold {
            marks: true,
            detours: before.detours || shapes || loses_some,
            pairs: before.pairs || loses_some,
            loses: impairment.loss > 0.0,
            handle: before.handle % 2 + 1,
        };
        if scaffold.detours {
            queueing.extend((!before.detours).then(|| queues::detours(&scope)).into_iter().flatten());
            queueing.extend(queues::fill(&scope, impairment, scaffold.handle));
            queueing.extend((!before.detours).then(|| queues::hooks(&scope)).into_iter().flatten());
        }
        if loses_some {
            losing.extend((!before.pairs).then(|| losses::pairs(&scope)).into_iter().flatten());
            losing.push(losses::some(&scope, "loss", impairment.loss));
        } else if scaffold.loses {
            losing.push(losses::all(&scope, "loss", true));
        } else if before.loses {
            losing.push(scope.tables("loss", &[]));
        }
        // What is new comes before what it replaces goes.
        let parts = if shapes || !before.detours { [queueing, losing] } else { [losing, queueing] };
        Ok(scope.marks().filter(|_| !before.marks).into_iter().chain(parts.into_iter().flatten()).collect())
    }

    fn scope(&self, reach: Reach) -> Scope {
        Scope { reach, session: self.site.session, control_port: self.site.control_port }
    }
}
