"""Reading vendors' files into bars. A sample process never imports it."""
