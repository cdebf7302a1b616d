//! The methods. To add one, write a module with a `RECIPE` and a `fit`, and give it a line in `methods!`.

mod centres;
mod counterfactual;
mod fitting;
mod hard;
pub(crate) mod inlp;
mod leace;
pub(crate) mod matched;
pub(crate) mod mp;
pub(crate) mod pooling;
mod random;
mod settings;
mod splince;
pub(crate) mod spread;
mod tie;
mod tmp;
mod transport;
mod tukey;

pub(crate) use self::fitting::Fitting;
pub use self::fitting::{Depth, Fit, FitSummary, Round};
use self::fitting::{Fitted, Recipe, Takes};
pub use self::hard::HardWords;
use self::settings::Field;
pub use self::settings::{Setting, Settings};
use crate::labels::{Attribute, AttributeKind, Labelled};
use crate::message::{argument, message, method, quoted};
use crate::{Eraser, Error, Result};

/// Makes the enum and its dispatch. A variant's fields are its settings, and are passed on to its `fit`.
macro_rules! methods {
    ($($(#[$doc:meta])* $variant:ident $({ $($field:ident: $type:ty),* })? in $module:ident,)*) => {
        /// A way to fit an eraser, with its own settings.
        #[derive(Debug, Clone, PartialEq)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "each variant describes its fields")]
        pub enum Method {
            $($(#[$doc])* $variant $({ $($field: $type),* })?,)*
        }

        impl Method {
            fn all_with(settings: &Settings) -> Vec<Self> {
                vec![$(Self::$variant $({ $($field: Field::of(settings.get(stringify!($field)).copied())),* })?),*]
            }

            pub(crate) fn recipe(&self) -> &'static Recipe {
                match self {
                    $(Self::$variant { .. } => &$module::RECIPE,)*
                }
            }

            fn run(&self, fitting: &Fitting) -> Result<Fitted> {
                match self {
                    $(Self::$variant $({ $($field),* })? => $module::fit(fitting $($(, Clone::clone($field))*)?),)*
                }
            }
        }
    };
}

methods! {
    /// Mean Projection: removes the differences between the classes' means.
    Mp in mp,
    /// Mean Projection between similar rows of different classes, for rows that have no task to contrast them within.
    Matched in matched,
    /// Tukey Median Projection: removes the differences between the classes' deepest points.
    Tmp in tmp,
    /// Iterative Nullspace Projection, for exactly `rounds` rounds, or with `None` until a probe is at chance.
    Inlp { rounds: Option<u32> } in inlp,
    /// The least squared change that makes the classes' means equal.
    Leace in leace,
    /// As [`Method::Leace`], keeping the covariance with the task.
    Splince in splince,
    /// As [`Method::Mp`], and also removes the `rank` directions in which the classes' spreads differ most: with `None`,
    /// a twentieth of all.
    Spread { rank: Option<usize> } in spread,
    /// As [`Method::Mp`], or with a `rank` as [`Method::Spread`], and then moves the classes onto one covariance. It is
    /// not affine.
    Transport { rank: Option<usize> } in transport,
    /// Removes the `rank` directions in which the rows of one unit differ most: with `None`, 16.
    Counterfactual { rank: Option<usize> } in counterfactual,
    /// Edits a sentence model's token table, so that it cannot tell swapped words apart. It gives no eraser, and only a
    /// job that has the model can use it.
    Tie in tie,
    /// Hard debiasing, from `words` and with no labels.
    Hard { words: HardWords } in hard,
    /// A control: removes `rank` random directions, or with `None` as many as [`Method::Mp`] would.
    Random { rank: Option<usize> } in random,
}

impl Method {
    /// Every method, with its default settings.
    pub fn all() -> Vec<Self> {
        Self::all_with(&Settings::default())
    }

    /// The method of this name, in any letter case.
    pub fn named(name: &str, settings: &Settings) -> Option<Self> {
        Self::all_with(settings).into_iter().find(|method| method.name().eq_ignore_ascii_case(name.trim()))
    }

    /// The methods that a user chose by name, each once. An error's subject is `methods`, or the name of a setting.
    pub fn chosen(names: &[impl AsRef<str>], settings: &Settings) -> Result<Vec<Self>> {
        let list = |is_listed: &dyn Fn(&Self) -> bool| {
            Self::all().iter().filter(|method| is_listed(method)).map(Self::name).collect::<Vec<_>>().join(", ")
        };
        let mut chosen = Vec::new();
        for name in names.iter().map(AsRef::as_ref) {
            let unknown = || Error::input(format!("the method {} is not known", quoted(name))).about("methods");
            let method =
                Self::named(name, settings).ok_or_else(|| unknown().fix(format!("use {}", list(&|_| true))))?;
            if !chosen.contains(&method) {
                chosen.push(method);
            }
        }
        for (name, &value) in settings {
            let declared = |method: &Self| method.settings().iter().find(|setting| setting.name == name);
            let users = list(&|method| declared(method).is_some());
            if users.is_empty() {
                return Err(Error::input(format!("no method has the setting {}", quoted(name))).about("settings"));
            } else if chosen.iter().all(|method| declared(method).is_none()) {
                let users = if users.contains(',') { format!("the methods {users}").into() } else { method(&users) };
                return Err(Error::input(message![argument(name), " is for ", users]).about(name));
            } else if let Some(problem) = chosen.iter().find_map(|method| declared(method)?.problem_with(value)) {
                return Err(Error::input(message![name, problem]).about(name));
            }
        }
        Ok(chosen)
    }

    /// The settings that it takes.
    pub fn settings(&self) -> &'static [Setting] {
        self.recipe().settings
    }

    /// Its name, in lower case.
    pub fn name(&self) -> &'static str {
        self.recipe().name
    }

    /// Whether it cannot be fitted without labelled rows.
    pub fn needs_labels(&self) -> bool {
        (self.recipe().needs_labels)(self)
    }

    /// Fails unless it can erase these attributes together.
    pub fn check_attributes(&self, attributes: &[Attribute]) -> Result<()> {
        let of_classes = attributes.iter().filter(|attribute| attribute.kind != AttributeKind::Number).count();
        let problem = match self.recipe().takes {
            _ if attributes.is_empty() || !self.needs_labels() => return Ok(()),
            Takes::OneOfClasses | Takes::SomeClasses if of_classes == 0 => "contrasts classes, and a number has none",
            Takes::OneOfClasses if attributes.len() > 1 => "erases one attribute at a time",
            _ => return Ok(()),
        };
        let remedy = message!["use ", method("mp"), " or ", method("leace"), ", or give one column of classes"];
        Err(Error::input(format!("{} {problem}", self.name())).fix(remedy))
    }

    /// Whether it reads dev rows even when no diagnostics are asked for.
    pub fn reads_dev(&self) -> bool {
        self.recipe().reads_dev
    }

    /// The method that repeats on other rows what this one did to give `eraser`. Only INLP decides something as it goes.
    pub(crate) fn as_fitted(&self, eraser: &Eraser) -> Self {
        match self {
            Self::Inlp { .. } => Self::Inlp { rounds: Some(eraser.origin.rounds) },
            other => other.clone(),
        }
    }

    /// Fits an eraser on rows that lie anywhere, and checks it.
    pub(crate) fn fit_on(&self, fitting: &Fitting) -> Result<Fit> {
        let attributes: Vec<Attribute> =
            fitting.attributes.iter().map(|labelled| labelled.census.attribute.clone()).collect();
        self.check_attributes(&attributes)?;
        let can_pool = |first: &Labelled| self.needs_labels() && (self.recipe().can_pool)(&first.census);
        let pools = fitting.attributes.first().is_some_and(can_pool) && pooling::is_needed(fitting.attributes);
        let fitted = pooling::fit(fitting, pools, |fitting| self.run(fitting));
        fitted.and_then(|fitted| fitted.finish(self, fitting)).map_err(|error| error.prefixed(self.name()))
    }
}
