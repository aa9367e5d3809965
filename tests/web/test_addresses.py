from tests.web.site import serving


def test_airflow_2s_addresses_lead_to_the_same_place():
    run = "/flows/dags/d/runs/manual__2020-03-01T06%3A00%3A00%2B00%3A00"
    grid = "/dags/d/grid?dag_run_id=manual__2020-03-01T06:00:00"
    with serving(base_url="https://tools.example/flows") as site:
        viewer = site.client_as("Viewer")
        for old, new in {
            "/home": "/flows/dags",
            "/dags/d/grid?task_id=t": "/flows/dags/d",
            f"{grid}+00:00": run,
            f"{grid}%2B00:00&task_id=t&map_index=-1&tab=logs": f"{run}/tasks/t",
            f"{grid}%2B00:00&task_id=t&map_index=0": f"{run}/tasks/t/mapped/0",
        }.items():
            assert viewer.get(old).headers["location"] == new
