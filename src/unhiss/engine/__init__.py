"""From options to running methods: the one path that every interface takes."""
