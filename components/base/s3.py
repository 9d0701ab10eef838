"""The one S3 client, for data and for shared storage."""

import os
from typing import Any


def s3_filesystem(*, anonymous: bool = False) -> Any:
    """A new fsspec filesystem, with the keys, region and endpoint that the usual AWS variables give.

    It caches no listing, since other machines write to the same bucket.
    """
    import s3fs

    region = {"region_name": os.environ.get("AWS_REGION") or None}  # botocore itself reads only AWS_DEFAULT_REGION
    return s3fs.S3FileSystem(anonymous, client_kwargs=region, use_listings_cache=False, skip_instance_cache=True)
