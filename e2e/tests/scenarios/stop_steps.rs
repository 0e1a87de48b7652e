//! onStop, until and beforeExit.

use anyhow::Result;
use lull_e2e::{App, Namespace, rows, stream};
use serde_json::json;

#[tokio::test]
async fn each_step_runs_at_its_place_and_one_that_fails_is_reported() -> Result<()> {
    let namespace = Namespace::new("steps").await?;
    let note = |text: &str| json!({"exec": {"command": ["/lull-fixture", "get", "8080", format!("/note/{text}")]}});
    let shutdown = json!({
        "onStop": [
            {"http": {"path": "/note/first", "body": "{}"}},
            {"exec": {"command": ["/lull-fixture", "exit", "3"]}},
            {"exec": {"command": ["/lull-fixture", "get", "8080", "/work?ms=600000"]}, "timeout": "1s"},
            {"http": {"method": "GET", "path": "/job?ms=8000"}},
            note("second"),
        ],
        "until": [{"metric": {"name": "jobs", "atMost": 0}}],
        "beforeExit": [note("last"), {"signal": {"name": "SIGHUP", "process": "absent"}}],
        "maxWait": "2s",
    });
    namespace.set_policy("default", &json!({"shutdown": shutdown})).await?;
    let exit = namespace.end(&namespace.deploy(&App::protected(&[])).await?).await?;

    let notes: Vec<String> = exit.farewell("app")?.notes.into_iter().map(|(note, _)| note).collect();
    assert_eq!(notes, ["first  {}", "second", "job done", "last"]);
    let failed = exit.report()?.failed_steps.words();
    assert_eq!(
        [&failed[0], &failed[2]],
        ["onStop[1]: /lull-fixture: exit status: 3", "beforeExit[1]: signal 1: no such process"]
    );
    assert!(namespace.event("DrainCutShort").await?.contains("onStop[2]"));
    Ok(())
}

#[tokio::test]
async fn an_app_behind_a_shell_drains_its_kill_is_explained_and_a_signal_lets_it_end_cleanly() -> Result<()> {
    let wrapped = json!({"image": "localhost/shell:test", "args": ["-c", "/lull-fixture serve; true"]});
    let app = App::plain(&[]).with_container(&wrapped).with_pod(&json!({"terminationGracePeriodSeconds": 1}));
    let short = json!({"maxWait": "5s", "timeout": "5s", "exitTimeout": "1s"});

    let killed = async {
        let namespace = Namespace::new("wrapped").await?;
        namespace.set_policy("default", &json!({"shutdown": short})).await?;
        let exit = namespace.end(&namespace.deploy(&app.clone().policy("default")).await?).await?;
        assert!(exit.farewell("app").is_err() && exit.report()?.killed.count == 1);
        assert!(namespace.event("KilledAfterDrain").await?.contains("shell"));
        anyhow::Ok(())
    };
    let signalled = [json!({"target": "Children"}), json!({"process": "lull-fixture"})].map(async |target| {
        let signal = lull_e2e::merged(target, &json!({"name": "SIGTERM", "wait": true}));
        let policy = Some(json!({"shutdown": {"beforeExit": [{"signal": signal}]}}));
        let row =
            rows::Row { name: "wrapped", app: app.clone(), streams: vec![stream(20.0, 2000)], policy, ..rows::fresh() };
        let outcome = row.run(rows::Method::Lull).await?;
        let exit = &outcome.exits[0];
        let report = outcome.exits[0].report()?;
        assert!(
            outcome.tally.failed == 0 && exit.exit_code("app") == Some(0) && exit.farewell("app").is_ok(),
            "{:?} {exit:?}",
            outcome.tally
        );
        assert!(report.finished && report.failed_steps.is_empty(), "{report:?}");
        anyhow::Ok(())
    });
    tokio::try_join!(killed, futures::future::try_join_all(signalled)).map(drop)
}

#[tokio::test]
async fn the_nginx_preset_ends_nginx_gracefully() -> Result<()> {
    let row = rows::Row { policy: Some(json!({"presets": ["nginx"]})), ..rows::real_server("nginx") };
    let outcome = row.run(rows::Method::Lull).await?;
    assert_eq!(outcome.tally.failed, 0, "{:?}", outcome.tally);
    for exit in outcome.exits {
        let report = exit.report()?;
        assert!(
            exit.exit_code("app") == Some(0)
                && report.finished
                && report.failed_steps.is_empty()
                && !report.finishing.is_zero(),
            "{report:?}"
        );
    }
    Ok(())
}
