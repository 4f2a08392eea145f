"""From the catalog to a frozen plan: cases, schedule and declarations."""
