"""A Django project is tested by its manage.py, in parallel too."""

import pytest

pytestmark = pytest.mark.releases

FILES = {
    "requirements.txt": "django==5.2.*\ntblib",
    "manage.py": """
        import os, sys
        from django.core.management import execute_from_command_line
        os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
        execute_from_command_line(sys.argv)
    """,
    "settings.py": """
        SECRET_KEY = "x"
        INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3"}}
    """,
    "tests.py": """
        from django.contrib.auth.models import User
        from django.test import TestCase
        class Saving(TestCase):
            def test_saves(self): self.assertTrue(User.objects.create(username="a").pk)
        class Loading(TestCase):
            def test_loads(self): User.objects.get(username="b")
    """,
}


@pytest.mark.parametrize("arguments", [[], ["--", "--parallel", "2"]])
def test_a_bare_run_reports_each_test(user, arguments):
    for name, text in FILES.items():
        user.write(name, text)
    ran = user.run(*arguments)
    assert ran.checks == {"test_saves": "pass", "test_loads": "fail"}
    assert ran.only["signature"].startswith("DoesNotExist")
