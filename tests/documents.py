"""Seeded tables with free text."""

import numpy as np
import polars as pl

FILLERS = "the my a please today again order it was is very still not and we".split()  # noqa: SIM905
TOPICS = {
    "billing": ["invoice", "charged", "refund", "payment"],
    "delivery": ["parcel", "courier", "late", "tracking"],
    "login": ["password", "locked", "account", "reset"],
}
CHINESE_FILLERS = ["我的", "请问", "今天", "还是", "一直", "这个", "为什么", "已经"]
CHINESE_TOPICS = {
    "billing": ["发票", "退款", "扣费"],
    "delivery": ["快递", "包裹", "物流"],
    "login": ["密码", "登录", "账号"],
}


def tickets(rows=300, seed=0, topics=TOPICS, fillers=FILLERS, space=" "):
    """`note` has two words of its row's `kind` among seven that say nothing, as does `size`."""
    random = np.random.default_rng(seed)
    kinds = random.choice(list(topics), rows)

    def note(kind):
        words = [*random.choice(topics[kind], 2), *random.choice(fillers, 7)]
        return space.join(random.permutation(words))

    notes = [note(kind) for kind in kinds]
    return pl.DataFrame({"note": notes, "size": random.normal(size=rows).round(3), "kind": kinds})


def chinese_tickets(rows=300, seed=0):
    return tickets(rows, seed, CHINESE_TOPICS, CHINESE_FILLERS, "")
