import pytest

from seqarena.components.base.redaction import redact, redact_address

S3 = "X-Amz-Algorithm=AWS4&X-Amz-Credential=SECRET&X-Amz-Date=1&X-Amz-Expires=60&X-Amz-Signature=SECRET"


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("https://ann:SECRET@data.example/a.csv", "https://ann@data.example/a.csv"),
        ("https://SECRET@data.example/a.csv", "https://data.example/a.csv"),
        ("https://SECRET:@data.example/a.csv", "https://data.example/a.csv"),
        ("https://SECRET:x-oauth-basic@data.example/a.csv", "https://data.example/a.csv"),
        *(
            (f"https://ann:{password}@data.example/a@b.csv", "https://ann@data.example/a@b.csv")
            for password in ["SE/CRET", "SE@CRET", "SE#CRET", "SE,CRET", "SE?CRET", "S@E/C#R,ET", "12/SECRET", "/SE'T"]
        ),
        ("postgresql://ann:SE/CRET@db/runs", "postgresql://ann@db/runs"),
        ("postgresql://ann:S@E/CRET@db:5432/runs", "postgresql://ann@db:5432/runs"),
        ("postgresql://ann@db/runs?password=SECRET&sslmode=require", "postgresql://ann@db/runs?sslmode=require"),
        ("mssql+pyodbc:///?odbc_connect=UID%3Dann%3BPWD%3DSECRET", "mssql+pyodbc:///?odbc_connect=UID%3Dann"),
        ("http://[::1]:80/a?id=7&api_key=SECRET&format=csv", "http://[::1]:80/a?id=7&format=csv"),
        ("http://h/a?accessToken=SE#CRET&client_secret=SECRET&key=SECRET", "http://h/a"),
        ("http://h/a?id=7;token=SECRET", "http://h/a?id=7"),
        ("http://h/a?url=https://ann:SECRET@b/c?token=SECRET&id=7", "http://h/a?url=https://ann@b/c&id=7"),
        (f"https://b.s3.example/a.csv?versionId=3&{S3}", "https://b.s3.example/a.csv?versionId=3"),
        (f"https://gcs.example/b/a.csv?{S3.replace('Amz', 'Goog')}", "https://gcs.example/b/a.csv"),
        ("https://s3.example/a.csv?AWSAccessKeyId=SECRET&Expires=1&Signature=SECRET", "https://s3.example/a.csv"),
        (
            "https://blob.example/a.csv?sv=2&sp=r&se=9&sr=b&sig=SECRET&snapshot=5",
            "https://blob.example/a.csv?snapshot=5",
        ),
    ],
)
def test_only_the_secret_parts_are_removed(address, expected):
    assert redact_address(address) == expected
    assert redact(f"Cannot reach '{address}'. Try again.") == f"Cannot reach '{expected}'. Try again."
    with_variables = redact_address(address, placeholders=True)
    assert "CRET" not in with_variables.replace("_SECRET}", "")
    assert redact_address(with_variables) == with_variables


@pytest.mark.parametrize(
    "address",
    [
        "https://data.example/export?id=7&format=csv&author=ann&keyword=a&signal=1&tokenizer=bpe&design=2",
        "https://data.example/a.csv?st=NY&se=1&expires=2030&policy=2",
        "https://data.example:8443/@ann/a@2024.csv?mail=ann@data.example",
        "http://minio:9000/bucket/sales@2024.csv",
        "s3://bucket/users/ann@data.example/a.csv",
        "sqlite:////home/ann@data.example/mlflow.db",
        "postgresql+psycopg2://mlflow@postgres/mlflow",
        "https://ann:${PASSWORD}@data.example/a.csv?token=${TOKEN}&${SAS}",
        "https://${TOKEN}@${HOST}:${PORT}/a.csv",
    ],
)
def test_an_address_with_no_secret_stays_as_written(address):
    assert redact(address) == redact_address(address) == address


def test_both_sides_of_a_pair_and_a_quoted_request_path_are_redacted():
    assert redact("http://a/x?token=SECRET,http://ann:SECRET@b/y") == "http://a/x,http://ann@b/y"
    assert redact("Max retries exceeded with url: /a?token=SECRET (timeout)").endswith("url: /a (timeout)")


@pytest.mark.parametrize(
    "piece", ["a:@", "a://", "@a.b", ":1/", "?key", "key1", "&sig=1", "%3F", ";a", "-", "${", ",a"]
)
def test_a_long_repetitive_text_takes_linear_time(piece):
    """At this length, quadratic time would not end."""
    assert redact(f"http://u:{piece * 20_000}/?{piece * 20_000}=1").startswith("http://")
