"""The HTTP API and the page.

`server` runs the `app` on the `connections` of one socket. A request passes `auth` and
`validation`, and `routing` runs its function from `routes/` in one of the thread `pools`. The
function's `context` gives it a view from the `backend`, which holds the open `views`.
"""
