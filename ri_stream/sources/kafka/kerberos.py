"""Kerberos logins as a chosen principal. kafka-python always takes the default credentials."""

from typing import Any, NamedTuple

from kafka.net.sasl import register_sasl_mechanism
from kafka.net.sasl.gssapi import SaslMechanismGSSAPI

# The key, in a connection's configuration, of its `KerberosIdentity`.
IDENTITY = "ri_stream_kerberos_identity"


class KerberosIdentity(NamedTuple):
    """Either may be empty."""

    principal: str
    keytab: str

    def credentials(self) -> Any:
        import gssapi

        name = None
        if self.principal:
            name = gssapi.Name(self.principal, gssapi.NameType.kerberos_principal)
        store = None
        if self.keytab:
            # GSSAPI gets and renews tickets with the keytab. They go into a cache of their own,
            # since the user's may hold another principal's.
            cache = f"MEMORY:ri-stream:{self.principal}:{self.keytab}"
            store = {"client_keytab": self.keytab, "ccache": cache}
        return gssapi.Credentials(name=name, usage="initiate", store=store)


class KerberosLogin(SaslMechanismGSSAPI):  # type: ignore[misc]
    """Only the first step differs. Other users of kafka-python in this process see no change."""

    def __init__(self, **config: Any) -> None:
        identity: KerberosIdentity | None = config.get(IDENTITY)
        if identity is None or not any(identity):
            super().__init__(**config)
            return

        import gssapi

        self._is_done = False
        self._is_authenticated = False
        self.auth_id = f"{config['sasl_kerberos_service_name']}@{config['host']}"
        service = gssapi.Name(self.auth_id, gssapi.NameType.hostbased_service)
        self._client_ctx = gssapi.SecurityContext(
            name=service.canonicalize(gssapi.MechType.kerberos),
            creds=identity.credentials(),
            usage="initiate",
        )
        self._next_token = self._client_ctx.step(None)


register_sasl_mechanism("GSSAPI", KerberosLogin, overwrite=True)
