"""The search for bad sources when each is a single point, so that no spread within sources can be measured."""
