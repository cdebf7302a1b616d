//! The API's messages name arguments as the command's flags.

/// The flag for an argument, which is usually named after a field of a spec, and any value for it.
pub fn flag(argument: &str, value: Option<&str>) -> String {
    if let Some(classes) =
        value.filter(|_| argument == "classes").and_then(|list| serde_json::from_str::<Vec<String>>(list).ok())
    {
        return classes.iter().map(|class| format!("--class{}", for_shell(class))).collect::<Vec<_>>().join(" ");
    }
    let flag = match argument {
        "classes" => "--class",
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

/// A flag's value as a shell must get it, with what goes before it. Labels are users' text, so they may hold anything.
fn for_shell(value: &str) -> String {
    let before = if value.starts_with('-') { '=' } else { ' ' };
    match value.chars().all(|letter| letter.is_alphanumeric() || ",._-+/".contains(letter)) {
        true => format!("{before}{value}"),
        false => format!("{before}'{}'", value.replace('\'', r"'\''")),
    }
}
