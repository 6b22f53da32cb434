built: str
runnable: str
