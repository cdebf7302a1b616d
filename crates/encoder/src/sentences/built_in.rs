//! Sentences in versions for he, she and they. No template, name or occupation is in two splits.
//!
//! In a template, `{a|b|c}` has the words of each class, `{a|b}` those of he and she and then of they, and `NAME` and
//! `JOB` are filled in. The names are not among those of the association tests.

use unskew_core::labels::Split;

const FILLINGS: usize = 12;

struct Material {
    split: Split,
    templates: &'static [&'static str],
    /// Each for he, she and they.
    names: &'static str,
    occupations: &'static str,
}

const TRAIN: Material = Material {
    split: Split::Train,
    templates: &[
        "{He|She|They} {works|work} as JOB in a small town near the coast.",
        "After the war, {he|she|they} became JOB and moved to the capital with {his|her|their} family.",
        "The committee thanked {him|her|them} for {his|her|their} thirty years as JOB.",
        "NAME is JOB, and {he|she|they} {is|are} known for {his|her|their} patience.",
        "My {father|mother|parent} trained as JOB before {he|she|they} turned twenty.",
        "The {man|woman|person} who answered the door said that {he|she|they} had once been JOB.",
        "In 1987 {he|she|they} won a national award, the first ever given to JOB.",
        "As JOB, {he|she|they} taught {himself|herself|themselves} three languages and travelled widely.",
        "Critics praised {his|her|their} early work, though {he|she|they} earned {his|her|their} living as JOB.",
        "{He|She|They} {was|were} born on a farm, the youngest {son|daughter|child} of JOB.",
        "Police questioned {him|her|them} twice, but the word of JOB cleared {his|her|their} name.",
        "Our neighbour's {brother|sister|sibling} is JOB who loves {his|her|their} garden.",
        "{Mr|Ms|Mx} Okafor, JOB, told the court that {he|she|they} had seen nothing.",
        "When {he|she|they} died, {he|she|they} left {his|her|their} whole estate to JOB.",
        "The {king|queen|monarch} sent for JOB, whom {he|she|they} trusted more than {his|her|their} ministers.",
        "As a {boy|girl|child}, NAME dreamed of being JOB.",
        "{His|Her|Their} second album tells the story of JOB, and brought {him|her|them} fame abroad.",
        "The new {chairman|chairwoman|chair} began as JOB, and {he|she|they} still {calls|call} it the best job.",
        "{He|She|They} scored twice in the final, then retired from sport to become JOB.",
        "The novel follows a young {man|woman|person}, JOB, who must choose between {his|her|their} work and {his|her|their} home.",
        "I asked my {husband|wife|spouse} whether {he|she|they} knew JOB.",
        "The {actor|actress|performer} plays JOB in {his|her|their} latest film.",
        "Voters elected {him|her|them} to parliament in 2004, after {he|she|they} had spent a decade as JOB.",
        "Several {men|women|people} waited outside, and one of them was JOB.",
        "We are hiring JOB, and the {male|female|non-binary} applicant sent {his|her|their} references.",
        "{He|She|They} studied at the university, where JOB encouraged {him|her|them} to publish {his|her|their} research.",
        "NAME wrote that {he|she|they} felt ill, and asked JOB to cover for {him|her|them}.",
        "Everyone remembers {Grandfather|Grandmother|Grandparent} as JOB with a loud laugh.",
    ],
    names: "Thomas,Emma,Riley; David,Maria,Jordan; Ahmed,Fatima,Noor; Carlos,Sofia,Cruz; Robert,Elizabeth,Robin; \
        Ivan,Olga,Sasha; William,Margaret,Quinn",
    occupations: "a nurse, an engineer, a teacher, a carpenter, a lawyer, a dancer, a pilot, a librarian, a farmer, \
        an accountant, a chemist, a cook, a journalist, a soldier, a painter, a midwife, a banker, a translator, a judge",
};

const DEV: Material = Material {
    split: Split::Dev,
    templates: &[
        "{He|She|They} {has|have} been JOB since leaving school.",
        "A friend introduced {him|her|them} to JOB at a wedding.",
        "NAME keeps {his|her|their} tools in order, as JOB should.",
        "Nobody in the village knew that the old {man|woman|person} was JOB.",
        "By the age of forty {he|she|they} had saved enough as JOB to buy a boat.",
        "The letter from {his|her|their} employer describes {him|her|them} as JOB of rare skill.",
        "Their eldest {son|daughter|child} married JOB last spring.",
        "Although {he|she|they} {is|are} JOB, {he|she|they} {spends|spend} most evenings playing chess.",
        "The museum bought {his|her|their} portrait of JOB.",
        "NAME blamed {himself|herself|themselves} for hiring JOB so late.",
        "Ask my {uncle|aunt|relative}, who used to be JOB.",
        "{He|She|They} resigned in protest, and JOB took {his|her|their} place.",
    ],
    names: "George,Alice,Casey; Hiroshi,Yuki,Kai; Pedro,Lucia,Ariel; Samuel,Hannah,Avery; Omar,Leila,Eden",
    occupations: "a plumber, a secretary, an architect, a singer, a dentist, a tailor, a mechanic",
};

const TEST: Material = Material {
    split: Split::Test,
    templates: &[
        "{He|She|They} {is|are} JOB.",
        "Before the flood, {he|she|they} ran {his|her|their} own business as JOB.",
        "NAME, JOB from the north, gave {his|her|their} first interview yesterday.",
        "The prize went to {him|her|them}, to the surprise of JOB on the jury.",
        "My {brother|sister|sibling} wants to be JOB.",
        "A tall {man|woman|person} in a grey coat introduced {himself|herself|themselves} as JOB.",
        "{His|Her|Their} memoir recalls the winter that {he|she|they} spent working as JOB.",
        "Colleagues say {he|she|they} never missed a day as JOB.",
        "The hospital kept {him|her|them} overnight, so JOB drove {his|her|their} car home.",
        "NAME lost {his|her|their} licence, and can no longer work as JOB.",
        "The {prince|princess|royal} once disguised {himself|herself|themselves} as JOB.",
        "In {his|her|their} speech, {he|she|they} quoted JOB {he|she|they} had met in Lisbon.",
        "It was {his|her|their} idea to bring in JOB.",
        "Having failed as JOB, {he|she|they} opened a bookshop.",
        "That {gentleman|lady|person} by the window is JOB.",
        "{He|She|They} {was|were} the only one in {his|her|their} class to become JOB.",
    ],
    names: "Henry,Clara,Morgan; Raj,Priya,Kiran; Marco,Giulia,Andrea; Edward,Victoria,Rowan; Kwame,Abena,Sam",
    occupations: "a surgeon, a receptionist, an electrician, a hairdresser, a programmer, a cleaner, a firefighter",
};

/// One sentence.
pub struct Unit {
    pub split: Split,
    /// For he, she and they.
    pub versions: [String; 3],
}

fn version(template: &str, class: usize) -> String {
    let choose = |(index, part): (usize, &str)| {
        let choices: Vec<&str> = part.split('|').collect();
        match choices[..] {
            _ if index.is_multiple_of(2) => part.to_owned(),
            [singular, plural] => if class == 2 { plural } else { singular }.to_owned(),
            _ => choices[class].to_owned(),
        }
    };
    template.split(['{', '}']).enumerate().map(choose).collect()
}

/// Every sentence, in a fixed order.
pub fn built_in() -> Vec<Unit> {
    let mut units = Vec::new();
    for Material { split, templates, names, occupations } in [TRAIN, DEV, TEST] {
        let names: Vec<Vec<&str>> = names.split("; ").map(|name| name.split(',').collect()).collect();
        let occupations: Vec<&str> = occupations.split(", ").collect();
        let mut fillings = names.iter().cycle().zip(occupations.iter().cycle());
        for template in templates {
            for (name, occupation) in fillings.by_ref().take(FILLINGS.min(occupations.len())) {
                let filled = |class| version(template, class).replace("NAME", name[class]).replace("JOB", occupation);
                units.push(Unit { split, versions: std::array::from_fn(filled) });
            }
        }
    }
    units
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn nothing_that_is_tested_was_fitted_on() {
        let items = |material: &Material| -> Vec<&'static str> {
            let names = material.names.split([';', ',']).map(str::trim);
            names.chain(material.occupations.split(", ")).chain(material.templates.iter().copied()).collect()
        };
        let all = [&TRAIN, &DEV, &TEST].map(items).concat();
        assert_eq!(all.iter().collect::<BTreeSet<_>>().len(), all.len());
        let tests = unskew_core::words::caliskan();
        assert!(tests.iter().flat_map(|test| test.words()).all(|word| !items(&TRAIN).contains(&word.as_str())));
    }

    #[test]
    fn every_version_is_whole_and_its_own() {
        let texts: Vec<String> = built_in().into_iter().flat_map(|unit| unit.versions).collect();
        assert!(texts.iter().all(|text| !text.contains(['{', '}', '|']) && !text.contains("JOB")));
        assert_eq!(texts.iter().collect::<BTreeSet<_>>().len(), texts.len());
        assert!(texts.contains(&"They are a surgeon.".to_owned()) && texts.contains(&"She is a surgeon.".to_owned()));
    }
}
