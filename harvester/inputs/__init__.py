"""What users give: options as keywords, a site's own options, and lists of sites."""
