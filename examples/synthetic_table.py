"""A synthetic table whose rows follow their ids, however the table is filtered or partitioned."""

import dask.dataframe
import numpy as np
import pandas as pd

from opake.random import choice, fold_in, gamma, key, offsets, poisson

ROOT = key(2026)
PLANS = np.array(["free", "monthly", "yearly"])
#: The weights of the plans, for users who come seldom and for those who come often.
PLAN_WEIGHTS = np.array([[90, 8, 2], [40, 35, 25]])


def synthesize(ids: pd.DataFrame) -> pd.DataFrame:
    """A user's appetite and plan are the same on every day, and the visits are not."""
    users, user_days = offsets(ids["user"]), offsets(ids["user"], ids["day"])
    appetite = gamma(fold_in(ROOT, "example.appetite"), (), a=2, offset=users)
    weights = PLAN_WEIGHTS[(appetite > 2).astype(int)]
    plan = choice(fold_in(ROOT, "example.plan"), len(PLANS), weights=weights, offset=users)
    visits = poisson(fold_in(ROOT, "example.visits"), (), lam=appetite, offset=user_days)
    return ids.assign(plan=PLANS[plan], visits=visits)


def example_ids() -> pd.DataFrame:
    users = [f"user-{number}" for number in range(1000)]
    return pd.MultiIndex.from_product([users, range(7)], names=["user", "day"]).to_frame(
        index=False
    )


def are_equal(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    return first.sort_index().to_numpy().tolist() == second.sort_index().to_numpy().tolist()


def main() -> None:
    ids = example_ids()
    table = synthesize(ids)
    print(table.groupby("plan")["visits"].mean().round(2).to_string())
    weekend = ids["day"] >= 5
    print("filtered:", are_equal(synthesize(ids[weekend]), table[weekend]))
    print("reordered:", are_equal(synthesize(ids[::-1]), table))
    # With a dask.distributed.Client, the partitions go to its cluster.
    parts = dask.dataframe.from_pandas(ids, npartitions=5).map_partitions(synthesize, meta=table)
    print("partitioned:", are_equal(parts.compute(), table))


if __name__ == "__main__":
    main()
