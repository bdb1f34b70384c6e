"""The built-in teams, as `langgraph.json` names them for `langgraph dev`."""

from agents.graph import build_team

analysts = build_team("analysts")
solo = build_team("solo")
network = build_team("network")
hierarchy = build_team("hierarchy")
newsroom = build_team("newsroom")
pipeline = build_team("pipeline")
math = build_team("math")
