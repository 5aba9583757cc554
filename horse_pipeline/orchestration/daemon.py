"""Dagster's daemon, which runs the schedules. It takes the arguments of `dagster-daemon`."""

RELOAD_S = 900

if __name__ == "__main__":
    from dagster._daemon import cli, controller

    # It would load the definitions again every minute, which keeps an idle laptop busy. There is no option for this.
    controller.RELOAD_WORKSPACE_INTERVAL = RELOAD_S
    cli.main()
