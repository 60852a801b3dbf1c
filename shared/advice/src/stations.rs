//! What a lane's stations lack, and which station of the registry would do.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use placement::{AgentId, Filter, Needs, Station, StationId};

use crate::findings::Lack;
use crate::lane::{Lane, Sample};

/// The newest lack of each agent in `samples` that `counts`.
pub(crate) fn lacks_by_agent<'a>(
    samples: &[&'a Sample],
    counts: impl Fn(&Lack) -> bool,
) -> BTreeMap<&'a AgentId, &'a Lack> {
    let mut newest = BTreeMap::new();
    let lacks = samples
        .iter()
        .map(|sample| &sample.findings)
        .dedup()
        .flat_map(|findings| &findings.lacks);
    newest.extend(
        lacks
            .filter(|lack| counts(lack))
            .map(|lack| (&lack.agent, lack)),
    );
    newest
}

/// Everything that any of `lacks` is missing.
pub(crate) fn shortfall<'a>(lacks: impl IntoIterator<Item = &'a Lack>) -> Needs {
    let mut short = Needs::default();
    let union = |a: &[String], b: &[String]| a.iter().chain(b).sorted().dedup().cloned().collect();
    for (filter, missing) in lacks.into_iter().flat_map(|lack| &lack.missing) {
        match filter {
            Filter::Isolation => {
                short.isolation = short
                    .isolation
                    .max(missing.first().cloned().map(Into::into))
            }
            Filter::Model => short.models.clone_from(missing),
            Filter::Tools => short.tools = union(&short.tools, missing),
            _ => short.credentials = union(&short.credentials, missing),
        }
    }
    short
}

/// "sandbox isolation; the tools cc, git".
pub(crate) fn in_words(needs: &Needs) -> String {
    let list = |what: &str, names: &[String], between: &str| {
        (!names.is_empty()).then(|| format!("{what} {}", names.join(between)))
    };
    let parts = [
        needs.isolation.map(|level| format!("{level} isolation")),
        list("the model", &needs.models, " or "),
        list(
            if needs.tools.len() == 1 {
                "the tool"
            } else {
                "the tools"
            },
            &needs.tools,
            ", ",
        ),
        list("credentials for", &needs.credentials, ", "),
    ];
    parts.into_iter().flatten().join("; ")
}

impl Lane<'_> {
    /// All that the stage needs of a station, if the stage is known.
    pub fn needs(&self) -> Option<&Needs> {
        self.present
            .stages
            .iter()
            .find(|stage| stage.key == *self.stage)
            .map(|stage| &stage.needs)
    }

    pub fn station(&self, id: Option<&StationId>) -> Option<&Station> {
        self.present.registry?.get(id?)
    }

    fn meets(&self, station: Option<&Station>, needs: &Needs) -> bool {
        needs.unmet_by(station, self.present.min_proof).is_empty()
    }

    /// Whether the agent's station has since gained what it lacked, or the stage no longer asks for it.
    pub fn is_mended(&self, lack: &Lack) -> bool {
        self.meets(
            self.station(lack.station.as_ref()),
            self.needs().unwrap_or(&shortfall([lack])),
        )
    }

    /// Whether the newest decision still has the agent as a member whose station falls short.
    pub fn still_shows(&self, lack: &Lack) -> bool {
        let mut members = self.fleet.into_iter().flat_map(|fleet| fleet.members());
        members.any(|member| {
            *member.agent_id() == lack.agent && member.failed().any(Filter::is_about_station)
        })
    }

    /// A station that meets all the stage's needs, and does not serve it yet: unoccupied first, then by id.
    pub fn best_fit(&self) -> Option<&Station> {
        let needs = self.needs()?;
        let serving: HashSet<_> = self
            .fleet?
            .capable_members()
            .flat_map(|it| &it.candidate.station_id)
            .collect();
        (self.present.registry?.values())
            .filter(|station| {
                self.meets(Some(station), needs) && !serving.contains(&station.station_id)
            })
            .min_by_key(|station| (station.principal_id.is_some(), &station.station_id))
    }
}
