import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URI;
import java.net.URLDecoder;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Instant;
import java.time.format.DateTimeFormatter;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/**
 * Has a broker verify the SigV4 signature of an MSK IAM token. Every key has the same secret. A key named ASIA and a
 * number lapses at that second, and needs its session token.
 */
public class IamValidator implements AuthenticateCallbackHandler {
    private record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
            implements OAuthBearerToken {}

    private Map<String, ?> options;

    @Override
    public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {
        options = entries.get(0).getOptions();
    }

    @Override
    public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
        for (Callback callback : callbacks) {
            if (!(callback instanceof OAuthBearerValidatorCallback validation)) {
                throw new UnsupportedCallbackException(callback);
            }
            try {
                validation.token(verify(validation.tokenValue()));
            } catch (GeneralSecurityException | RuntimeException error) {
                System.err.println("IAM token refused: " + error);
                validation.error("invalid_token", null, null);
            }
        }
    }

    private Token verify(String token) throws GeneralSecurityException {
        URI url = URI.create(new String(Base64.getUrlDecoder().decode(token), UTF_8));
        Map<String, String> query = new TreeMap<>();
        for (String pair : url.getRawQuery().split("&")) {
            query.put(pair.split("=")[0], pair.split("=")[1]);
        }
        String signature = query.remove("X-Amz-Signature"), time = query.get("X-Amz-Date");
        require(query.remove("User-Agent") != null, "user agent");
        require(query.get("Action").equals("kafka-cluster%3AConnect"), "action");
        require(url.getHost().equals("kafka." + options.get("region") + ".amazonaws.com"), "host");

        String scope = time.substring(0, 8) + "/" + options.get("region") + "/kafka-cluster/aws4_request";
        String sorted = query.entrySet().stream().map(Object::toString).collect(Collectors.joining("&"));
        String request = String.join("\n", "GET", "/", sorted, "host:" + url.getHost(), "", "host", sha256(""));
        byte[] key = ("AWS4" + options.get("secret")).getBytes(UTF_8);
        for (String part : scope.split("/")) {
            key = hmac(key, part);
        }
        byte[] expected = hmac(key, String.join("\n", "AWS4-HMAC-SHA256", time, scope, sha256(request)));
        require(HexFormat.of().formatHex(expected).equals(signature), "signature");

        long start = Instant.from(DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX").parse(time)).toEpochMilli();
        long end = start + 1000 * Long.parseLong(query.get("X-Amz-Expires"));
        String keyId = query.get("X-Amz-Credential").split("%2F")[0];
        if (keyId.startsWith("ASIA")) {
            String session = URLDecoder.decode(query.get("X-Amz-Security-Token"), UTF_8);
            require(session.equals(options.get("secret") + "/+=" + keyId), "session token");
            end = Math.min(end, 1000 * Long.parseLong(keyId.substring(4)));
        }
        require(System.currentTimeMillis() < end, "time");
        return new Token(token, Set.of(), end, (String) options.get("user"), start);
    }

    private static void require(boolean holds, String what) throws GeneralSecurityException {
        if (!holds) {
            throw new GeneralSecurityException("wrong " + what);
        }
    }

    private static String sha256(String text) throws GeneralSecurityException {
        return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8)));
    }

    private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(key, "HmacSHA256"));
        return mac.doFinal(text.getBytes(UTF_8));
    }

    @Override
    public void close() {}
}
