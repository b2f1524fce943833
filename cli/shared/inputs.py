from .command import sign_option as sign_option
