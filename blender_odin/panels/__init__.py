"""The ODin tab of the sidebar. One module for each panel, placed by its `bl_order`."""
