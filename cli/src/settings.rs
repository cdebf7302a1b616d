//! A flag for each setting that a method declares.

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, value_parser};
use unskew_core::Method;
use unskew_core::methods::Settings;

#[derive(Debug, Default)]
pub struct Flags(pub Settings);

/// Each setting's name once, with what every method that has it says of it.
fn declared() -> Vec<(&'static str, String)> {
    let mut declared: Vec<(&str, String)> = Vec::new();
    for method in Method::all() {
        for setting in method.settings() {
            let help = format!("For `{}`: {} [default: {}]", method.name(), setting.help, setting.default);
            match declared.iter_mut().find(|(name, _)| *name == setting.name) {
                Some((_, earlier)) => *earlier += &format!(". {help}"),
                None => declared.push((setting.name, help)),
            }
        }
    }
    declared
}

impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(declared().into_iter().map(|(name, help)| {
            let flag: &str = name.replace('_', "-").leak();
            Arg::new(name).long(flag).value_name("N").value_parser(value_parser!(f64)).help(help)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(declared().iter().filter_map(|&(name, _)| Some((name.to_owned(), *matches.get_one(name)?))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}
