"""One admin's `cjs poll` gives every user of a gateway the nodes' status."""

import contextlib

from test_site import Site


def test_users_rely_on_the_admins_poll():
    with contextlib.closing(Site()) as site:
        admin, user = site.desk("admin"), site.desk("user")
        site.start()
        # The user could not reach it at all, so what they see can only have come through the gateway.
        admin.configure({"far": {"kind": "host", "slots": 7}}, site=str(site.socket))
        user.configure({"far": {"kind": "host", "command": ["false"]}}, site=str(site.socket))
        assert admin.run("cjs", "poll", "--always").stdout == ""
        assert user.run("cjs", "nodes").stdout.splitlines()[1].split()[:5] == ["far", "host", "idle", "1/1", "0/7"]
