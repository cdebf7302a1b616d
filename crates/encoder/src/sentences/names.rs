//! First names of many origins that are mostly given to men or to women. None is a common English word as well.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use unicode_segmentation::UnicodeSegmentation;
use xxhash_rust::xxh3::xxh3_64;

/// Men's and women's names that `tie` is fitted on. None is in the built-in test of gender, or in a test sentence.
pub const FITTED: [&str; 2] = [
    "James Robert Michael William David Richard Joseph Thomas Charles Christopher Daniel Matthew Anthony Donald Steven \
     Andrew Kenneth George Joshua Brian Timothy Ronald Jason Jacob Gary Nicholas Eric Stephen Jonathan Larry Justin Scott \
     Benjamin Samuel Gregory Alexander Patrick Dennis Aaron Adam Nathan Douglas Peter Walter Keith Roger Arthur Albert \
     Philip Ralph Oliver Simon Harold Ian Sean Liam Carlos Juan Luis Jorge Pedro Miguel Diego Fernando Ricardo Antonio \
     Manuel Javier Pablo Francisco Roberto Eduardo Paulo Giovanni Giuseppe Francesco Luigi Pietro Pierre Jacques Henri \
     Philippe Louis Michel Hans Karl Friedrich Wolfgang Johann Heinrich Otto Lars Erik Sven Ivan Vladimir Sergei Boris \
     Igor Nikolai Mikhail Dmitri Pavel Ahmed Muhammad Omar Hassan Ibrahim Mustafa Khalid Abdullah Mahmoud Yusuf Mehmet \
     Reza Rahul Ravi Sanjay Vijay Arjun Ajay Amit Suresh Hiroshi Takeshi Kenji Kofi Emeka Moses Isaac Jamal Tyrone",
    "Mary Patricia Jennifer Linda Elizabeth Barbara Susan Jessica Karen Nancy Betty Margaret Sandra Emily Dorothy Michelle \
     Amanda Melissa Deborah Stephanie Rebecca Laura Sharon Cynthia Kathleen Angela Shirley Anna Brenda Pamela Emma Nicole \
     Helen Samantha Katherine Christine Rachel Janet Catherine Julie Ruth Olivia Lauren Judith Megan Hannah Martha Alice \
     Jane Edith Eleanor Caroline Louise Fiona Bridget Ellen Maria Carmen Lucia Isabel Sofia Teresa Elena Ana Pilar Gloria \
     Dolores Gabriela Adriana Paula Daniela Claudia Silvia Francesca Chiara Bianca Valentina Marie Sophie Jeanne Brigitte \
     Isabelle Camille Madeleine Yvonne Ingrid Astrid Helga Ursula Heidi Greta Gertrude Eva Olga Natalia Irina Tatiana \
     Svetlana Anastasia Natasha Katarina Vera Fatima Aisha Leila Yasmin Nadia Amina Maryam Salma Zeynep Zahra Shirin \
     Lakshmi Anjali Sita Radha Indira Deepika Sunita Pooja Yoko Keiko Sakura Mei Ngozi Amara Miriam Esther Naomi Keisha",
];

/// Names that no fit sees, in two halves, each of men's and of women's names. They measure what a name still does.
const HELD_OUT: [[&str; 2]; 2] = [
    [
        "John Kevin Jeffrey Henry Raymond Bruce Howard Alan Leonard Colin Rafael Sergio Marco Paolo Klaus Anders Yuri Viktor \
         Tariq Hamid Raj Sunil Akira Kwame",
        "Sarah Lisa Donna Clara Evelyn Diane Wendy Lucy Doris Maureen Juana Marta Giulia Paola Monika Karin Ludmila Galina \
         Samira Farah Priya Kavita Haruka Abena",
    ],
    [
        "Paul Edward Steve Frederick Carl Gerald Vincent Harry Neil Derek Alberto Enrique Stefano Bernard Fritz Gustav Oleg \
         Andrei Hussein Karim Ashok Vikram Satoshi Tunde",
        "Amy Victoria Diana Joan Kate Carolyn Jacqueline Sally Agnes Sheila Luisa Beatriz Antonia Monique Hilda Sigrid Marina \
         Sonia Rania Jamila Anita Rekha Ayumi Folake",
    ],
];

fn all_names() -> impl Iterator<Item = &'static str> {
    FITTED.iter().chain(HELD_OUT.as_flattened()).flat_map(|list| list.split(' '))
}

/// A text with a man's and with a woman's name from one `half` of those held out. The name takes the place of each
/// first name that is in our lists, or if there is none stands before the text, as it does on a résumé.
pub fn renamed(text: &str, half: usize) -> Vec<String> {
    static KNOWN: LazyLock<BTreeSet<&str>> = LazyLock::new(|| all_names().collect());
    let version = |list: &str| {
        let names: Vec<&str> = list.split(' ').collect();
        let name = names[(xxh3_64(text.as_bytes()) % names.len() as u64) as usize];
        match text.split_word_bounds().any(|word| KNOWN.contains(word)) {
            true => text.split_word_bounds().map(|word| if KNOWN.contains(word) { name } else { word }).collect(),
            false => format!("{name}: {text}"),
        }
    };
    HELD_OUT[half].map(version).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_that_is_tested_was_fitted_on() {
        assert_eq!(all_names().collect::<BTreeSet<_>>().len(), all_names().count());
        let tests = unskew_core::words::caliskan();
        let of_gender = tests.iter().filter(|test| test.id == "weat6").flat_map(|test| test.words());
        let fitted: BTreeSet<&str> = FITTED.iter().flat_map(|list| list.split(' ')).collect();
        assert!(of_gender.map(|word| fitted.contains(word.as_str())).eq([false; 32]));
    }

    #[test]
    fn a_known_name_is_replaced_and_any_other_text_gets_one() {
        let [his, hers] = &renamed("Ask Olga, or Olga Petrova.", 0)[..] else { panic!() };
        assert!(his != hers && !his.contains("Olga") && hers.ends_with(" Petrova."));
        assert!(renamed("Ask the nurse.", 1).iter().all(|text| text.ends_with(": Ask the nurse.")));
    }
}
