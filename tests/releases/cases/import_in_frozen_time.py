# /// script
# dependencies = ["pandas", "freezegun==1.5.5"]
# ///
"""A report imports pandas only when it is made, and its test fixes the date."""

import datetime

import freezegun


@freezegun.freeze_time("2021-02-03")
def monthly_report():
    import pandas

    return pandas.Series({"month": datetime.date.today().month})


assert monthly_report()["month"] == 2
