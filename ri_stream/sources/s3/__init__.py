"""Objects in S3, which `sources/files/` reads as it does files.

`paths.py` names them, `client.py` makes the requests, and `objects.py` reads one at any position.
boto3 is an extra, so it is imported only when a request is made.
"""
