"""`df.sym`: tests of groups of rows."""

from __future__ import annotations

from pdsymbolic.accessor.base import FrameMethods


class GroupMethods(FrameMethods):
    """Test whether groups of rows differ."""
