import re
from datetime import UTC, datetime

from msgspec.structs import replace
from playwright.sync_api import expect

from rayflow.model.imports import IMPORTED, PastRun
from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.records import TaskRecord, TryRecord
from rayflow.model.states import RunState, TaskState
from rayflow.store import Store

HOSTILE = "<img src=x id=injected onerror=alert(1)>"


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def confirm(page, name):
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_failure_is_found_read_and_cleared_and_passes_with_no_reload(site, page):
    page.evaluate("window.notReloaded = true")
    site.run("daily_orders", "manual_fix", "failed")
    expect(page.get_by_text("1 node")).to_be_visible()
    page.get_by_role("link", name="daily_orders / load_warehouse").click()
    expect(page.get_by_label("Why")).to_contain_text("the warehouse refused the connection")
    log = page.get_by_role("region", name="Log")
    expect(log).to_contain_text("312 rows have no customer id")

    (site.signals / "warehouse").touch()
    press(page, "Clear")
    expect(page.get_by_role("dialog")).to_contain_text("This changes 3 task instances")
    confirm(page, "Clear and run again")
    expect(log).to_contain_text("All rows are in")
    expect(page.locator("aside .heading .badge")).to_contain_text("success")
    page.get_by_role("link", name="Try 1").click()
    expect(log).to_contain_text("ConnectionError")
    assert page.evaluate("window.notReloaded")
    (site.signals / "warehouse").unlink()


def test_a_log_that_will_never_come_says_why(site, page):
    run = site.run("daily_orders", "manual_logs", "failed")
    log = page.get_by_role("region", name="Log")
    page.goto(f"{run}/tasks/notify")
    expect(log).to_contain_text("It ended without running")

    key, date = TaskKey("daily_orders", "old", "notify"), datetime(2020, 3, 1, tzinfo=UTC)
    ended = {"state": TaskState.SUCCESS, "start_date": date, "end_date": date}
    with Store.open(f"sqlite:///{site.signals}/home/rayflow.db", site.signals / "home") as store:
        own = store.runs.get(RunKey("daily_orders", "manual_logs"))
        past = PastRun(
            replace(own, key=key.run, run_after=date, state=RunState.SUCCESS),
            [TaskRecord(key=key, try_number=2, **ended)],
            [
                TryRecord(key=key, try_number=1, cause=IMPORTED, **ended),
                TryRecord(key=key, try_number=2, **ended),
            ],
        )
        store.imports.add([past], ())
    page.goto("/dags/daily_orders/runs/old/tasks/notify")
    expect(log).to_contain_text("This try wrote no log")
    page.get_by_role("link", name="Try 1").click()
    expect(log).to_contain_text("imported from Airflow")


def test_a_run_is_triggered_from_its_params_and_its_log_is_live_and_searchable(site, page):
    page.goto("/dags/export")
    press(page, "Trigger")
    page.get_by_label("region").select_option(label="us")
    page.get_by_label("limit").fill("7")
    page.get_by_label("dry_run").check()
    confirm(page, "Trigger")
    expect(page.locator("aside")).to_contain_text("1 running")
    page.get_by_role("link", name="Tasks", exact=True).click()
    page.get_by_role("link", name="write").click()
    log = page.get_by_role("region", name="Log")
    expect(log).to_contain_text("exporting 7 of us, dry run True")

    (site.signals / "export").touch()
    expect(log).to_contain_text("row 59999 exported")
    page.reload()
    expect(log).to_contain_text("row 59999 exported")
    assert "row 20000 exported" not in log.inner_text()
    page.get_by_label("Search the log").fill("ROW 20000 ")
    press(page, "row 20000 exported")
    expect(log).to_contain_text("row 20001 exported")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text().count(" exported\n") == 60_000


def test_an_approval_is_given_and_another_run_is_cancelled(site, page):
    path = site.run("release", "first", "running")
    page.get_by_role("link", name="Publish the report?").click()
    press(page, "Approve")
    confirm(page, "Approve")
    page.goto(path)
    expect(page.locator("aside")).to_contain_text("2 success")

    page.goto(site.run("release", "second", "running"))
    press(page, "Cancel run")
    confirm(page, "Cancel the run")
    expect(page.locator("aside .heading .badge")).to_contain_text("failed")


def test_a_dag_is_backfilled_and_unpaused(page):
    page.goto("/dags/weekly_cleanup")
    press(page, "Backfill")
    expect(page.get_by_label("From")).to_have_value(re.compile("T00:00$"))
    page.get_by_label("From").fill("2025-02-01T00:00")
    page.get_by_label("To", exact=True).fill("2025-02-20T00:00")
    expect(page.get_by_role("dialog")).to_contain_text("3 runs")
    confirm(page, "Start backfill")
    page.get_by_role("switch").click()
    expect(page.get_by_role("row").filter(has_text="backfill").filter(has_text="success")).to_have_count(3)


def test_the_canvases_work_by_keyboard_and_a_task_is_marked(site, page):
    path = site.run("daily_orders", "manual_keys", "failed")
    for view in ("grid", "gantt", "graph"):
        page.goto(f"{path}?view={view}")
        page.locator("[data-drawn]").wait_for()
        if view == "graph":
            page.get_by_label("Find a task").fill("load_w")
            expect(page.locator(".surface [aria-live]")).to_have_text("load_warehouse: failed")
        page.get_by_role("application").press("ArrowRight" if view == "graph" else "End")
        page.keyboard.press("Enter")
        page.wait_for_url(f"**{path}/tasks/*")
    expect(page.locator("aside h2")).to_have_text("check_totals")
    timeline = site.api.get(f"/ui{path}/timeline").json()
    assert len(timeline) == 6 and all(ready <= start <= end for *_, ready, start, end in timeline)
    page.get_by_label("Why").get_by_role("link", name="load_warehouse").click()
    expect(page.locator("aside h2")).to_have_text("load_warehouse")
    press(page, "Mark")
    expect(page.get_by_role("dialog")).to_contain_text("load_warehouse")
    confirm(page, "Mark")
    expect(page.locator("aside .heading .badge")).to_contain_text("success")


def test_pools_variables_connections_and_users_are_added_edited_and_deleted(page):
    for noun, fields, (label, changed) in [
        ("pool", {"Name": "a/pool", "Slots": "3"}, ("Description", HOSTILE)),
        ("variable", {"Key": "a/key", "Value": "v"}, ("Value", HOSTILE)),
        ("connection", {"Id": "db", "Type": "postgres", "Password": "hunter2"}, ("Host", "db.example")),
        ("user", {"Username": "new", "Password": "long enough, too", "Roles": "Viewer"}, ("Roles", "Op")),
    ]:
        page.goto(f"/{noun}s")
        press(page, f"Add a {noun}")
        for name, value in fields.items():
            page.get_by_role("dialog").get_by_label(name).first.fill(value)
        confirm(page, "Save")
        row = page.get_by_role("row").filter(has=page.get_by_text(next(iter(fields.values())), exact=True))
        press(row, "Edit")
        page.get_by_role("dialog").get_by_label(label).first.fill(changed)
        confirm(page, "Save")
        expect(row).to_contain_text(changed)
        press(row, "Delete")
        confirm(page, "Delete")
        expect(row).to_have_count(0)


def test_every_page_shows_hostile_text_as_text(site, page):
    run = site.run("hostile", f"a/b?{HOSTILE}", "failed", **{HOSTILE: HOSTILE})
    page.goto(run)
    press(page, "Note")
    page.get_by_role("dialog").get_by_role("textbox").fill(HOSTILE)
    confirm(page, "Save")
    expect(page.locator(".note")).to_have_text(HOSTILE)
    task, orders = f"{run}/tasks/shout", site.run("daily_orders", "visited", "success")
    for path, place, text in [
        *((path, "main", HOSTILE) for path in ("/", "/dags", "/audit")),
        *((f"/dags/hostile/{tab}", ".left", HOSTILE) for tab in ("runs", "code", "docs")),
        *((f"{task}?tab={tab}", ".holder", HOSTILE) for tab in ("log", "details", "rendered", "xcom")),
        ("/", "main", "no_such_module"),
        ("/approvals", "main", "Approvals"),
        ("/assets", "tbody", "revenue_report"),
        ("/dags/daily_orders/docs", ".prose table", "18k"),
        ("/dags/daily_orders/graph", "main:has([data-drawn])", "Fit"),
        ("/dags/daily_orders/calendar", ".year:has(a)", "December"),
        ("/dags/daily_orders/trends?task=notify", ".left", "median"),
        (f"{orders}/tasks/clean", ".holder", "clean [1]"),
        (f"{orders}/tasks/clean/mapped/1?tab=xcom", ".holder", '"us"'),
    ]:
        page.goto(path)
        expect(page.locator(place)).to_contain_text(text)
        expect(page.locator("#injected, main img, [href^=javascript], [role=alert]:visible")).to_have_count(0)
        assert "hunter2" not in page.content() or path.endswith("/code")


def test_a_viewer_sees_no_controls_and_no_closed_dag_and_is_put_out_when_revoked(site, visit):
    page = visit("viewer", "Viewer")
    page.evaluate("() => { heard = []; new EventSource('/ui/events').onmessage = (e) => heard.push(e.data) }")
    site.run("payroll", "closed", "failed")
    site.run("hostile", "open", "failed")
    page.get_by_role("link", name="hostile / shout").click()
    expect(page.get_by_role("region", name="Log")).to_contain_text("ValueError")
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    expect(page.get_by_role("switch")).to_have_count(0)
    expect(page.get_by_role("link", name="Connections")).to_have_count(0)
    assert "payroll" not in str(page.evaluate("heard"))
    for path in ("/ui/home", "/ui/dags"):
        assert "payroll" in site.api.get(path).text
        assert "payroll" not in page.request.get(path).text()
    version = site.api.get("/ui/dags/payroll").json()["version_id"]
    assert page.request.get(f"/ui/dags/hostile/code?version={version}").status == 404

    site.api.delete("/api/v2/users/viewer/tokens").raise_for_status()
    page.wait_for_url("**/login?*")
