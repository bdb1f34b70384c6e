"""A backstop for a model that leaves a chart to an agent which cannot draw one."""

import re

from agents.patterns.job import Job
from agents.spec import Agent

TASK = "Draw the chart that the question asks for, if it does, from the results above."

# "The chart" and "this graph" are there already, "the plot" is a story's, and so on. A miss leaves it to the model.
ASKS_FOR_CHART = re.compile(
    r"(?<!\bthe )(?<!\bthis )(?<!\bthat )(?<!\byour )(?<!billboard )(?<!knowledge )"
    r"\b(?:chart|graph)\b(?! theory| of acc)"
    r"|\b(?:line|bar|pie|scatter|box) (?:charts|graphs|plots?)\b|\bdraw \w+ (?:chart|graph|plot)|\bhistogram"
    r"|(?:^|\b(?:and|then|please|you) )plot\b(?! of| summary| twist)|\bvisuali[sz]e\b"
    r"|\bgr[aá]fic[oa]s?\b|\bgraphique|diagramm|\bграфик|диаграмм|biểu đồ|กราฟ(?!ิก)|แผนภูมิ|차트|그래프|グラフ(?!ィ)"
    r"|[图圖]表|(?:折线|折線|柱状|柱狀|条形|長條|饼|圓餅)[图圖]",
    re.IGNORECASE,
)


def runs_code(agent: Agent) -> bool:
    return any("run_python" in each.tools for each in (agent.team.everyone() if agent.team else [agent]))


def owes_chart(job: Job) -> Agent | None:
    """The member who could draw the chart that the team was asked for, as long as no such member has worked."""
    coders = [agent for agent in job.team.members.values() if runs_code(agent)]
    worked = {result.agent for result in job.results}
    worked |= {assignment.step.agent.name for plan in job.plans for assignment in plan if assignment.result}
    if not coders or any(coder.name in worked for coder in coders):
        return None
    return coders[0] if ASKS_FOR_CHART.search((job.outer and job.outer.task) or job.run.question.text) else None
