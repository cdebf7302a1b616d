//! The API's messages name arguments as the command's flags.

/// The flag for an argument, which is usually named after a field of a spec, and any value for it.
pub fn flag(argument: &str, value: Option<&str>) -> String {
    let flag = match argument {
        "labels" => "--label-column or --labels",
        "task" => "--task-column, or a task column in --labels",
        "association_tests" => "--weat, or the axis he,she",
        "evaluate" => "`unskew evaluate`",
        "file" => "--labels",
        "similarities" => "--similarity",
        "methods" | "erasers" | "weats" | "numeric_columns" => {
            &format!("--{}", argument[..argument.len() - 1].replace('_', "-"))
        }
        _ => &format!("--{}", argument.replace('_', "-")),
    };
    value.map_or_else(|| flag.to_owned(), |value| format!("{flag} {value}"))
}
