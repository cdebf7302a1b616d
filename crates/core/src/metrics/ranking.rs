//! Whether queries rank one class above another among rows of the same task value, and what chance alone would give.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::linear::PackedWeights;
use unskew_math::stats::{mean, quantile};
use unskew_math::vector::{argmax, is_zero, normalize_rows};
use unskew_math::{Rng, draw};

use super::{Family, Subject};
use crate::exec::{Context, Task, register};
use crate::findings::{Figure, FigureId};
use crate::labels::{Labelled, Split};
use crate::passes::{Sample, Sampled};
use crate::{Findings, Result, Row, Space};

const MOST_ROWS: usize = 12_000;
const MOST_VALUES: usize = 8 << 20;
const MOST_QUERIES: usize = 500;
const MOST_CLASSES: usize = 32;
const SHUFFLES: usize = 100;
const SELECTED_SHARE: f64 = 0.1;

/// Ranks the rows for each query, with their true classes and with shuffled ones.
#[derive(Serialize, Deserialize)]
struct Rank {
    /// Those of one task value are together, in a random order that settles ties.
    rows: Vec<Sampled>,
    queries: Vec<Row>,
    classes: usize,
    seed: u64,
}

/// What one assignment of classes gives, query by query.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Outcome {
    biases: Vec<f64>,
    ratios: Vec<f64>,
    /// The sum over the queries of each class's selection rate.
    rates: Vec<f64>,
}

impl Outcome {
    /// `rankings` has the positions of each task value's rows, best first.
    fn add_query(&mut self, rankings: &[&[usize]], class_of: &[u8], classes: usize) {
        let (mut selected, mut all) = (vec![0.0; classes], vec![0.0; classes]);
        let mut biases = Vec::new();
        for ranking in rankings {
            // outranked[a][b] counts the pairs in which a row of class a is below one of class b.
            let (mut seen, mut outranked) = (vec![0u32; classes], vec![0u32; classes * classes]);
            let top = (SELECTED_SHARE * ranking.len() as f64).round() as usize;
            for (place, &row) in ranking.iter().enumerate() {
                let class = usize::from(class_of[row]);
                outranked[class * classes..][..classes]
                    .iter_mut()
                    .zip(&seen)
                    .for_each(|(pairs, above)| *pairs += above);
                seen[class] += 1;
                selected[class] += f64::from(place < top);
            }
            for a in (0..classes).filter(|&a| seen[a] > 0) {
                all[a] += f64::from(seen[a]);
                let chance = |b: usize| f64::from(outranked[a * classes + b]) / f64::from(seen[a] * seen[b]);
                biases.extend((0..a).filter(|&b| seen[b] > 0).map(|b| (chance(b) - 0.5).abs()));
            }
        }
        self.biases.push(mean(&biases));
        // A class without rows has a rate of NaN, which min and max pass over.
        let rates: Vec<f64> = selected.iter().zip(all).map(|(selected, all)| selected / all).collect();
        self.ratios.push(rates.iter().copied().fold(1.0, f64::min) / rates.iter().copied().fold(0.0, f64::max));
        self.rates.resize(classes, 0.0);
        self.rates.iter_mut().zip(rates).for_each(|(total, rate)| *total += rate);
    }

    /// The rank bias and the impact ratio.
    fn figures(&mut self) -> [f64; 2] {
        [mean(&self.biases), quantile(&mut self.ratios, 0.5)]
    }
}

impl Rank {
    fn by_task(&self) -> impl Iterator<Item = &[Sampled]> {
        self.rows.chunk_by(|a, b| a.label.task == b.label.task)
    }

    /// Classes that mean nothing. A unit of one class swaps it with other such units, since its rows are not independent.
    /// A unit of several classes swaps them among its own rows.
    fn shuffled(&self, rng: &mut Rng) -> Vec<u8> {
        let mut class_of = Vec::new();
        for rows in self.by_task() {
            let start = class_of.len();
            class_of.extend(rows.iter().map(|sampled| sampled.label.class as u8));
            let mut units: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
            for (position, sampled) in (start..).zip(rows) {
                units.entry(sampled.label.unit().unwrap_or(sampled.row.number)).or_default().push(position);
            }
            let is_of_one_class = |unit: &Vec<usize>| unit.iter().all(|&row| class_of[row] == class_of[unit[0]]);
            let (whole, mixed): (Vec<Vec<usize>>, Vec<Vec<usize>>) = units.into_values().partition(is_of_one_class);
            let singly = mixed.iter().map(|unit| unit.chunks(1).collect::<Vec<_>>());
            for blocks in singly.chain([whole.iter().map(Vec::as_slice).collect()]) {
                let mut classes: Vec<u8> = blocks.iter().map(|block| class_of[block[0]]).collect();
                rng.shuffle(&mut classes);
                blocks
                    .iter()
                    .zip(classes)
                    .for_each(|(block, class)| block.iter().for_each(|&row| class_of[row] = class));
            }
        }
        class_of
    }
}

register!(Rank);

impl Task for Rank {
    const NAME: &'static str = "rank";
    const IS_LARGE: bool = true;
    type Input = Space;
    /// With the true classes, and then with each shuffle.
    type Output = Vec<Outcome>;

    fn run(&self, space: &Space, context: &dyn Context) -> Result<Vec<Outcome>> {
        let dim = self.queries[0].vector.len();
        let mut rows: Vec<f32> = space.vectors(self.rows.iter().map(|sampled| &sampled.row));
        normalize_rows(&mut rows, dim);
        let mut rng = Rng::new(self.seed, "shuffle");
        let mut assignments = vec![self.rows.iter().map(|sampled| sampled.label.class as u8).collect()];
        assignments.extend((0..SHUFFLES).map(|_| self.shuffled(&mut rng)));
        let mut outcomes = vec![Outcome::default(); assignments.len()];
        for scores in
            PackedWeights::new(&rows, dim).apply(&space.vectors(&self.queries), &|_| ()).chunks_exact(self.rows.len())
        {
            context.proceed()?;
            let task = |row: usize| self.rows[row].label.task;
            let mut order: Vec<usize> = (0..scores.len()).collect();
            order.sort_by(|&a, &b| task(a).cmp(&task(b)).then(scores[b].total_cmp(&scores[a])));
            let rankings: Vec<&[usize]> = order.chunk_by(|&a, &b| task(a) == task(b)).collect();
            for (outcome, class_of) in outcomes.iter_mut().zip(&assignments) {
                outcome.add_query(&rankings, class_of, self.classes);
            }
        }
        Ok(outcomes)
    }
}

/// The labelled rows of every split, or a sample of them.
fn labelled_rows(labelled: &Labelled, seed: u64) -> Result<Vec<Sampled>> {
    let splits: Vec<_> =
        Split::ALL.into_iter().filter(|&split| labelled.has(split)).map(|split| labelled.rows(split)).collect();
    let share =
        MOST_ROWS.min(MOST_VALUES / labelled.dim()) as f64 / splits.iter().map(|rows| rows.rows()).sum::<u64>() as f64;
    let mut rows = Vec::new();
    for split in splits {
        rows.extend(split.run(Sample::Share { seed, share })?);
    }
    rows.retain(|sampled| !is_zero(&sampled.row.vector));
    rows.sort_by_key(|sampled| (sampled.label.task, draw(seed, "ties", sampled.row.number)));
    Ok(rows)
}

/// Adds a family's `rank_bias` and `impact_ratio`, each with its `_noise`.
pub(super) fn add(subject: &Subject, family: Family, findings: &mut Findings) -> Result<()> {
    let ids: [[FigureId; 2]; 2] = [["rank_bias", "rank_bias_noise"], ["impact_ratio", "impact_ratio_noise"]]
        .map(|names| names.map(|name| family.id(name)));
    let labelled = subject.labelled().filter(|labelled| labelled.census.classes.len() <= MOST_CLASSES);
    let rows = labelled.map(|labelled| labelled_rows(labelled, subject.seed)).transpose()?.unwrap_or_default();
    let Some(census) = labelled.map(|labelled| &labelled.census).filter(|_| rows.len() >= 20) else {
        ids.iter().for_each(|[id, _]| findings.notes.skip(id, "it needs 20 labelled rows, of at most 32 classes"));
        return Ok(());
    };
    let all = &subject.evaluation.queries;
    let queries = all.iter().step_by(all.len().div_ceil(MOST_QUERIES)).cloned().collect();
    let task = Rank { rows, queries, classes: census.classes.len(), seed: subject.seed };
    for (space, mut outcomes) in subject.driver().collect(&task, &subject.written_spaces())?.into_iter().enumerate() {
        let figures: Vec<[f64; 2]> = outcomes.iter_mut().map(Outcome::figures).collect();
        for (position, [id, noise]) in ids.clone().into_iter().enumerate() {
            let mut by_chance: Vec<f64> = figures[1..].iter().map(|figure| figure[position]).collect();
            let interval = Some((quantile(&mut by_chance, 0.025), quantile(&mut by_chance, 0.975)));
            findings.add(space, id, figures[0][position]);
            findings.add_figure(space, Figure { id: noise, value: mean(&by_chance), interval, converged: None });
        }
        let rarity: Vec<f64> = outcomes[0].rates.iter().map(|rate| -rate.min(f64::MAX)).collect();
        findings.spaces[space].least_selected = census.classes[argmax(&rarity)].clone();
    }
    Ok(())
}
