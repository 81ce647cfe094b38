"""The public store as a static site.

Every page holds its own style and code, and loads data as scripts, because browsers refuse `fetch` on `file://`.
A page is signed for good, yet reads `catalogue.js` and the tables of other releases, older and newer. So a key may be
added to those files, and none may go or change its meaning.
"""
