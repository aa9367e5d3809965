import boto3
import pytest

from tests.providers.servers import moto


@pytest.fixture
def lake(monkeypatch):
    """The bucket `lake` on a stand-in for S3. Gives what lists the keys under a prefix."""
    pytest.importorskip("s3fs").S3FileSystem.clear_instance_cache()
    with moto() as endpoint:
        access = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b"}
        for name, value in (access | {"EC2_METADATA_DISABLED": "true"}).items():
            monkeypatch.setenv(f"AWS_{name}", value)
        s3 = boto3.Session().client("s3", "us-east-1")
        s3.create_bucket(Bucket="lake")
        yield lambda at: [
            one["Key"] for one in s3.list_objects_v2(Bucket="lake", Prefix=at).get("Contents", ())
        ]
