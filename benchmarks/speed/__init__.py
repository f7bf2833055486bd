"""Speed, memory and size, as whole processes with durable commits. Needs Linux and two cores."""
