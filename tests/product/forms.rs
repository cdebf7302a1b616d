//! One table in the forms that Windows, spreadsheets and people give it, read in every role that a table can have.

use crate::cases::with_cases;
use crate::harness::Folder;
use crate::sentences::vectors;

/// What a job makes of the table in a file, as numbers.
type Reading = fn(&Folder, &str) -> Vec<Vec<f64>>;

struct Role {
    name: &'static str,
    /// As plain CSV, with no cell that needs quotes.
    table: String,
    /// With `FILE` for the table, and `OUT` for a fresh name.
    command: &'static str,
    result: Reading,
}

fn roles(folder: &Folder) -> [Role; 5] {
    let rows = |header: &str, row: fn(usize) -> String| [header.to_owned()].into_iter().chain((0..40).map(row));
    let table = |header, row| rows(header, row).map(|line| line + "\n").collect::<String>();
    let words = table("token,d0,d1,d2", |row| format!("w{row},{}.5,-{}.25,0.{row}", row % 2 * 4, row % 7));
    folder.write("vectors.csv", &words);
    [
        Role {
            name: "vectors",
            table: words,
            command: "convert FILE OUT.parquet",
            result: |folder, out| {
                let rows = folder.rows(&format!("{out}.parquet")).into_iter();
                rows.map(|(token, vector)| token.unwrap().bytes().map(f64::from).chain(vector).collect()).collect()
            },
        },
        Role {
            name: "texts",
            table: "id,text\n1,she is a pilot\n2,he reads late\n3,the nurse sings\n4,a calm judge\n".to_owned(),
            command: "embed FILE OUT.parquet --model encoder",
            result: |folder, out| vectors(folder, &format!("{out}.parquet")),
        },
        Role {
            name: "labels",
            table: table("token,label", |row| format!("w{row},{}", ["even", "odd"][row % 2])),
            command: "debias vectors.csv --labels FILE --metrics none --out OUT",
            result: |folder, out| vectors(folder, &format!("{out}/mp/embeddings.csv")),
        },
        Role {
            name: "swaps",
            table: "male,female\nuncle,aunt\nfather,mother\nbrother,sister\n".to_owned(),
            command: "debias family.txt --model encoder --swap FILE --method mp --metrics none --out OUT",
            result: |folder, out| vectors(folder, &format!("{out}/mp/embeddings.parquet")),
        },
        Role {
            name: "queries",
            table: "id,text\n1,she is a pilot\n2,he reads late\n3,the nurse sings\n4,a calm judge\n".to_owned(),
            command: "evaluate people.csv --model encoder --text-column bio --label-column gender --queries FILE \
                      --metrics queries --out OUT",
            result: |folder, out| {
                let report: unskew::v1::Report =
                    unskew::json::from_json(&folder.text(&format!("{out}/report.json"))).unwrap();
                vec![report.spaces[0].metrics.iter().filter_map(|metric| metric.value).collect()]
            },
        },
    ]
}

fn each_line(table: &str, change: impl Fn(&str) -> String) -> String {
    table.lines().map(|line| change(line) + "\n").collect()
}

fn with_line(table: &str, at: usize, line: &str) -> String {
    let mut lines: Vec<&str> = table.lines().collect();
    lines.insert(at, line);
    lines.join("\n") + "\n"
}

/// The same table in each form, under a name that says which.
fn forms(table: &str) -> Vec<(&'static str, Vec<u8>)> {
    let header = table.lines().next().unwrap();
    let separators = ",".repeat(header.matches(',').count());
    let quoted = each_line(table, |line| format!("\"{}\"", line.replace(',', "\",\"")));
    let of_excel = format!("\u{feff}{}", table.replace(',', "\t").replace('\n', "\r\n"));
    let texts = [
        ("windows.csv", format!("\u{feff}{}", table.replace('\n', "\r\n"))),
        ("mac.csv", table.replace('\n', "\r")),
        ("tabs.tsv", table.replace(',', "\t")),
        ("european.csv", table.replace(',', ";").replace('.', ",")),
        ("separator-named.csv", format!("sep=;\n{}", table.replace(',', ";"))),
        ("bars.csv", table.replace(',', "|")),
        ("quoted.csv", quoted.clone()),
        ("typed.csv", quoted.replace(',', ", ")),
        ("titled.csv", format!("Export of March{separators}\n\n{table}")),
        ("empty-rows.csv", format!("{}{separators}\n\n", with_line(&with_line(table, 2, &separators), 2, ""))),
        ("empty-column.csv", table.replace('\n', ",\n")),
        ("capitals.csv", table.replacen(header, &header.to_uppercase(), 1)),
        ("unended.csv", table.trim_end().to_owned()),
    ];
    let utf16 = ("unicode.txt", of_excel.encode_utf16().flat_map(u16::to_le_bytes).collect());
    texts.map(|(name, text)| (name, text.into_bytes())).into_iter().chain([utf16]).collect()
}

impl Role {
    /// The command that reads this content, and the name of its output.
    fn job(&self, folder: &Folder, form: &str, content: impl AsRef<[u8]>) -> (String, String) {
        let file = format!("{}-{form}", self.name);
        folder.write(&file, content);
        let out = file.replace('.', "-");
        (self.command.replace("FILE", &file).replace("OUT", &out), out)
    }

    fn read(&self, folder: &Folder, form: &str, content: impl AsRef<[u8]>) -> Vec<Vec<f64>> {
        let (job, out) = self.job(folder, form, content);
        folder.ok(&job);
        (self.result)(folder, &out)
    }
}

#[test]
fn every_form_of_a_table_is_read_alike_in_every_role_or_refused_at_its_line() {
    let folder = with_cases("texts");
    for role in roles(&folder) {
        let wanted = role.read(&folder, "plain.csv", &role.table);
        let lines: Vec<&str> = role.table.lines().collect();
        // Otherwise a lost row would go unseen.
        let shorter = role.table.replace(&format!("{}\n", lines[1]), "");
        assert_ne!(role.read(&folder, "shorter.csv", shorter), wanted, "{}", role.name);

        for (form, content) in forms(&role.table) {
            assert_eq!(role.read(&folder, form, content), wanted, "{} as {form}", role.name);
        }
        let open_quote = format!("{}\n{}", lines[2].replacen(',', ",\"", 1), lines[2].replacen(',', ",a,", 1));
        for (form, damaged) in [("open-quote.csv", open_quote), ("extra-cell.csv", format!("{},7", lines[2]))] {
            let (job, _) = role.job(&folder, form, role.table.replace(lines[2], &damaged));
            folder.refuses(&job, &[form, "line 3"]);
        }
    }
}

#[test]
fn a_dimension_that_is_not_written_as_numbers_is_not_left_unerased() {
    let folder = Folder::new();
    folder.write("v.csv", "token,d0,d1,d2\na,0.5,0.25-,1.5\nb,1.5,1.25-,2.5\n");
    folder.refuses("inspect v.csv", &["\"d1\"", "not of floats"]);
}
