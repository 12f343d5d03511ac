"""Builds the manual as a site: uv run --group dev sphinx-build docs site"""

import unhiss

project, release = "unhiss", unhiss.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
myst_heading_anchors = 3
autodoc_typehints, autodoc_member_order = "none", "bysource"
default_role = "code"
html_theme_options = {"page_width": "1150px"}
