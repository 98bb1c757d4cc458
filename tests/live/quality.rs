//! The agent's judgement of each strategy's hashes.

use serde_json::{Value, json};

use crate::support::{agent, jdks, run};

#[test]
fn random_strategies_pass_and_the_others_are_flagged() {
    for jdk in jdks() {
        let quality = |strategy: u32| {
            let options = format!("strategy={strategy},format=json");
            let finished = run(jdk
                .java("hashes")
                .arg(agent(&options))
                .args(["Hashes", "3000"]))
            .success();
            serde_json::from_str::<Value>(&finished.stderr).unwrap()["quality"].take()
        };
        for strategy in [0, 5] {
            let quality = quality(strategy);
            assert!(
                quality["passed"] == true && quality["sampled"].as_u64() >= Some(9000),
                "{}",
                quality["verdict"]
            );
        }
        let (constant, address) = (quality(2), quality(4));
        assert_eq!(
            json!([constant["passed"], address["passed"]]),
            json!([false, false])
        );
        let verdict = constant["verdict"].as_str().unwrap();
        assert!(
            verdict.contains("uneven HashMap buckets") && verdict.contains("more duplicates"),
            "{verdict}"
        );
        assert_eq!(
            address["bits"]["dead"].as_array().unwrap()[..3],
            [0, 1, 2],
            "{}",
            address["verdict"]
        );
    }
}
