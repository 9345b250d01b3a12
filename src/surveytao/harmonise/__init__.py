"""From raw survey files and ready counts to one table of counts, with an audit."""
